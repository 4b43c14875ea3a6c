import type { Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import { SqlValue, type Refusal, type Row } from '../schema/row.js';
import type { DraftContext, HookContext } from './hook-context.js';

/** One row's write on its way to a verdict. */
export interface Draft {
  /** The stored record, or null on insert. */
  readonly previous: Row | null;
  /** What will be written: checked, with defaults and stamps, and without what was stripped. */
  readonly values: Row;
  readonly problems: Problem[];
  readonly warnings: Problem[];
  readonly actor: Actor | undefined;
  readonly now: Date;
  readonly skipStateMachine: boolean;
  readonly hasNoHistory: boolean;
  lastState: HookContext['lastState'];
  /** The state to which a lifecycle's transition moves its field, if this write is one. */
  transition?: { readonly field: string; readonly to: string | null };
  /** Set when there is nothing that could be written, even under `enforce: 'report'`. */
  unwritable?: boolean;
  /** The fields whose problems `enforce: 'report'` has let through. */
  reported?: string[];
}

export function emptyDraft(previous: Row | null, ctx: DraftContext): Draft {
  return {
    previous,
    values: {},
    problems: [],
    warnings: [],
    actor: ctx.actor,
    now: ctx.now ?? new Date(),
    skipStateMachine: ctx.skipStateMachine === true,
    hasNoHistory: ctx.hasNoHistory === true,
    lastState: ctx.lastState,
  };
}

/** The fields whose values the database has yet to compute, if there are any. */
export function computedFields({ values }: Draft): string[] | undefined {
  let names: string[] | undefined;
  for (const name in values) if (values[name] instanceof SqlValue) (names ??= []).push(name);
  return names;
}

/** A field's value as it will be after the write. */
export function valueAfter({ values, previous }: Draft, field: string): unknown {
  const value = values[field];
  return (value === undefined ? previous?.[field] : value) ?? null;
}

export function toProblem(field: string, { code, reason, constraint }: Refusal): Problem {
  return { field, code, message: `${field} ${reason}`, ...(constraint && { constraint }) };
}
