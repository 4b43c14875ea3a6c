import type { Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import { SqlValue, type Refusal, type Row } from '../schema/row.js';

/** What the hooks need to know of a write, besides its data. */
export interface HookContext {
  readonly actor?: Actor;
  /** Skips `state_machine` rules, nested ones included, and nothing else. */
  readonly skipStateMachine?: boolean;
  /** Keeps supplied audit and readonly values on an update. */
  readonly preserveAudit?: boolean;
  /** The instant of the write. The default is the present. */
  readonly now?: Date;
  /** For each state field that is now null, the state that it last held. */
  readonly lastState?: Readonly<Record<string, string | null | undefined>>;
  /** Fields that this write may set although they are readonly or system fields. */
  readonly trusted?: readonly string[];
}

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
  lastState: HookContext['lastState'];
  /** Set when there is nothing that could be written, even under `enforce: 'report'`. */
  unwritable?: boolean;
  /** The fields whose problems `enforce: 'report'` has let through. */
  reported?: string[];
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
