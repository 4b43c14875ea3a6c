// Finds the rows whose state is not the last one in their history, as when outside SQL has moved them.
import type { Steps } from '../db/steps.js';
import { asState } from '../rules/machines.js';
import type { Key, Row } from '../schema/row.js';
import { among, findWhere } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { readOfLastEntries } from './history.js';

export interface HistoryMismatch {
  recordId: Key;
  field: string;
  /** What the row holds. */
  state: string | null;
  /** Where its history ends. Null if that is with a clearing. */
  lastState: string | null;
}

/** The state that an entry leaves its row in: empty text for a clearing, and null if the entry says nothing of the row. */
function selectOutcome({ schemaSql }: Table): string {
  // An old entry that names no schema may be about any tenant's row, so it is not held against one.
  const mayBeAnothers = schemaSql === undefined ? '1 = 0' : `table_schema is null and ${schemaSql} <> ''`;
  // The mark of a delete has neither state.
  return `case when ${mayBeAnothers} then null when to_state is not null then to_state when from_state is not null then '' end`;
}

function* compare(table: Table, field: string, rows: readonly Row[]): Steps<HistoryMismatch[]> {
  const keys = rows.map((row) => row[table.key.name] as Key);
  const outcomes = yield* readOfLastEntries(table, field, keys, selectOutcome(table));
  return keys.flatMap((recordId, i) => {
    const outcome = outcomes.get(String(recordId)) ?? null;
    const state = asState(rows[i]![field]);
    const lastState = asState(outcome);
    return outcome === null || state === lastState ? [] : [{ recordId, field, state, lastState }];
  });
}

/**
 * A write may have landed since these rows were read, so those that differ are compared again. That counts only if a
 * record's last entry is the same before and after it: a row and its entry commit together.
 */
export function* findHistoryMismatches(
  table: Table,
  field: string,
  rows: readonly Row[],
): Steps<HistoryMismatch[]> {
  const keys = (yield* compare(table, field, rows)).map(({ recordId }) => recordId);
  if (keys.length === 0) return [];

  const entryId = `${table.dialect.asText('id')} as entry_id`;
  const reader = table.reader([table.key.name, field]);
  const idsBefore = yield* readOfLastEntries(table, field, keys, entryId);
  const current = yield* findWhere(table, among(table, table.key, keys), { reader });
  const mismatches = yield* compare(table, field, current);
  const idsAfter = yield* readOfLastEntries(table, field, keys, entryId);
  return mismatches.filter(
    ({ recordId }) => idsBefore.get(String(recordId)) === idsAfter.get(String(recordId)),
  );
}
