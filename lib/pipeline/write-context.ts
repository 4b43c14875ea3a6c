import type { CallContext } from '../db/context.js';
import type { DraftContext } from '../rules/hook-context.js';
import type { Actor } from '../schema/actor.js';
import type { Row } from '../schema/row.js';
import type { HistoryDetail, Source } from '../system/history.js';
import type { Overlay } from './overlay.js';
import type { Stage } from './stage.js';

export interface DeletedRecord {
  readonly object: string;
  readonly record: Row;
}

/** What a statement that has run already found, for the rules that must see a row's surroundings before it went. */
export interface DeletingStatement {
  /** Each row that it has written, as it was before. */
  readonly before: Overlay;
  hasDeleted(object: string, key: unknown): boolean;
}

/** A call's context, with what Writegate's own entry points add to it. A user can pass none of this. */
export interface WriteContext extends CallContext {
  readonly source?: Source;
  /** Fields that this write may set although they are readonly or system fields. */
  readonly trusted?: readonly string[];
  /** The actor whose scope applies, where the system acts for another. */
  readonly scopedAs?: Actor;
  /** Set for the rows of another data layer's statement, if it has deleted any. */
  readonly statement?: DeletingStatement;
  /** The time of a write that has been stamped already. */
  readonly now?: Date;
  /** For the rows of another data layer's statement: runs the steps that complete these, and has what their triggers then write to other rows judged. */
  readonly watchTriggers?: <T>(object: string, keys: readonly unknown[], steps: Stage<T>) => Stage<T>;
  /** Is given each record that the call deletes. */
  readonly noteDeleted?: (deleted: DeletedRecord) => unknown;
  /** The field whose state this write renames. That is no move, and no edit of the record. */
  readonly renamedField?: string;
  /** The named transition that this write makes. */
  readonly firing?: HistoryDetail & NonNullable<DraftContext['firing']>;
}

/** The context for the other rows that a write reaches. What it expects, and the transition that it makes, concern only its own. */
export const forConsequences = (ctx: WriteContext): WriteContext => ({
  ...ctx,
  expect: undefined,
  firing: undefined,
  renamedField: undefined,
});
