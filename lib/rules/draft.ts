import type { Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import { SqlValue, type Refusal, type Row } from '../schema/row.js';
import type { WriteEvent } from '../schema/rule.js';
import type { RelatedRecords } from './cel-context.js';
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
  /** The state to which a lifecycle's transition moves its field, if this write is one. No rule that reads an `unknown` field runs. */
  transition?: { readonly field: string; readonly to: string | null; readonly unknown?: readonly string[] };
  /** Set when there is nothing that could be written, even under `enforce: 'report'`. */
  unwritable?: boolean;
  /** The fields whose problems `enforce: 'report'` has let through. */
  reported?: string[];
  /** Set where `previous` is to be deleted. There are then no values. */
  event?: 'delete';
  /** The records that its lookups will point to, as far as its rules read them. */
  related?: RelatedRecords;
  /** For a lookup that the write changes, the record that it leaves. */
  previousRelated?: RelatedRecords;
  /** Its summaries, as far as its rules read them. */
  summaries?: Row;
  /** Set where it is judged because a write to its children has changed its summaries. */
  previousSummaries?: Row;
  /** The summaries and the lookups' targets that are not to be had yet. The rules that read them wait. */
  postponed?: string[];
}

export function eventOf({ event, previous }: Draft): WriteEvent {
  return event ?? (previous ? 'update' : 'insert');
}

/** For a draft that moves to another parent, the same draft as if its parents were those among `records`. */
export function withParents(
  draft: Draft,
  records: RelatedRecords | undefined,
  parentLookups: readonly string[],
): Draft | undefined {
  const moved = parentLookups.filter(
    (name) => draft.previousRelated?.[name] !== undefined && records?.[name],
  );
  if (moved.length === 0) return undefined;
  const parents = Object.fromEntries(moved.map((name) => [name, records![name]!]));
  return { ...draft, related: { ...draft.related, ...parents } };
}

/** Whether an update makes a lookup point elsewhere. */
export function isMoved(draft: Draft, lookup: string): boolean {
  return (
    draft.previous !== null && String(valueAfter(draft, lookup)) !== String(draft.previous[lookup] ?? null)
  );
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
