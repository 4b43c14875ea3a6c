import type { Row } from '../schema/row.js';
import type { SnapshotContent } from '../system/import-jobs.js';
import type { Table } from '../tables/table.js';

/** A row that an import has written. */
export interface WrittenRow {
  readonly record: Row;
  /** For an update, the values that it overwrote. */
  readonly before: Row | undefined;
}

/** Keeps one snapshot well within MySQL's packet size. */
const MOST_CHARACTERS = 2e6;
const CHARACTERS_OF_A_NUMBER = 8;

/** What would undo the writing of some rows, which are all inserts or all updates. */
export function takeSnapshots(table: Table, rows: readonly WrittenRow[]): SnapshotContent[] {
  const fields = Object.keys(table.blank);
  const snapshots: SnapshotContent[] = [];
  let size = Infinity;
  for (const { record, before } of rows) {
    if (size > MOST_CHARACTERS) {
      snapshots.push({ fields, after: [], before: before && [] });
      size = 0;
    }
    const snapshot = snapshots.at(-1)!;
    const after = fields.map((name) => record[name]);
    snapshot.after.push(after);
    size += estimateSize(after);
    if (before) {
      snapshot.before!.push(before);
      size += estimateSize(Object.values(before));
    }
  }
  return snapshots;
}

function estimateSize(values: readonly unknown[]): number {
  let size = 0;
  for (const value of values) {
    if (typeof value === 'string') size += value.length;
    else if (typeof value !== 'object') size += CHARACTERS_OF_A_NUMBER;
    else if (value !== null) size += JSON.stringify(value).length;
  }
  return size;
}
