// The forms that one row's write takes on its way through the pipeline.
import type { Draft } from '../rules/draft.js';
import { sameValue, type Row } from '../schema/row.js';
import type { HistoryDetail } from '../system/history.js';
import type { RowWrite } from '../tables/row-write.js';

/** What a caller wants done to one row: an update of `previous`, or an insert if that is null. */
export interface Intent {
  readonly previous: Row | null;
  readonly data: unknown;
  /** Its place in the caller's batch. */
  readonly index?: number;
  /** The version of `previous`, if it was read with no lock. */
  readonly version?: string;
  /** For a cleared state field, the state that it last held, if that has been read already. */
  readonly lastState?: Draft['lastState'];
  /** `previous` with its formulas and summaries, where the caller has named any. */
  readonly record?: Row;
  /** The row as another data layer has stored it already. `data` is then what that has changed. */
  readonly stored?: Row;
  /** For such a row that is new, the constant defaults of its table's columns. */
  readonly columnDefaults?: Row;
}

/** An intent that has been prepared, and gathers its verdict. */
export interface RowDraft extends Draft {
  index?: Intent['index'];
  version?: Intent['version'];
  stored?: Intent['stored'];
  hasNewKey?: RowWrite['hasNewKey'];
  /** What to add to a field's history row. With this, there is a row even if the state is unchanged. */
  details?: Record<string, HistoryDetail>;
  /** Whether the row is only to be persisted for now, and judged and recorded later. See `provisional.ts`. */
  isProvisional?: boolean;
  /** Where the row has been stored provisionally or by another layer, the update that completes it. */
  remainder?: RowWrite;
}

/** An update that the database has made by itself, and that can still be rolled back. */
export interface MadeUpdate {
  readonly previous: Row;
  readonly record: Row;
}

/** What has happened to one row. For a delete, `record` is the row that was deleted. */
export interface Change {
  readonly event: 'insert' | 'update' | 'delete';
  readonly previous: Row | null;
  readonly record: Row;
  readonly index?: Intent['index'];
  readonly details?: RowDraft['details'];
  readonly hasNewKey?: RowWrite['hasNewKey'];
}

/** `previous` may hold only some of the row's columns. */
export function hasChanged({ previous, record }: MadeUpdate): boolean {
  return Object.keys(previous).some((name) => !sameValue(previous[name], record[name]));
}

/** The changes that some drafts made, given the row that each one stored. */
export function toChanges(drafts: readonly RowDraft[], records: readonly Row[]): Change[] {
  return drafts.map(({ previous, index, details, hasNewKey }, i) => ({
    event: previous ? 'update' : 'insert',
    previous,
    record: records[i]!,
    index,
    details,
    hasNewKey,
  }));
}
