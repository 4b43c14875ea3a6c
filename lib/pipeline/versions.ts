// A lifecycle's version rises with every change to its record, so that nobody can approve what they have not seen.
// The prepare stage raises it for what a write asks for. This file does so for what the database changes by itself.
import type { Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { addTo } from '../schema/groups.js';
import { sameValue, SqlValue, type Row } from '../schema/row.js';
import type { RowWrite } from '../tables/row-write.js';
import { findByKeys } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { updateRows } from '../tables/update-rows.js';
import type { MadeUpdate } from './change.js';
import type { ObjectCall } from './object-call.js';

/** Raises the versions that some updates should have raised and did not, and brings their `record`s up to date. */
export function* raiseMissedVersions(
  unit: UnitOfWork,
  call: ObjectCall,
  updates: readonly MadeUpdate[],
): Steps<void> {
  const { compiled, table } = call;
  const writes: (RowWrite & { previous: Row })[] = [];
  for (const update of updates) {
    const { previous, record } = update;
    const missed = compiled.versions.filter((name) => sameValue(record[name], previous[name]));
    if (missed.length === 0 || !isEdit(call, update)) continue;
    const raised = missed.map((name): [string, number] => [name, Number(previous[name] ?? 0) + 1]);
    writes.push({ previous: record, values: Object.fromEntries(raised) });
  }
  if (writes.length === 0) return;
  yield* updateRows(unit, table, shareStatements(table, compiled.versions, writes), false);

  // A trigger runs for this update too, and may change the row again.
  const keys = writes.map(({ previous }) => previous[compiled.key]);
  const stored = yield* findByKeys(table, keys);
  for (const [i, { previous }] of writes.entries()) Object.assign(previous, stored[i]);
}

/** A derived column follows from the others, or is a stamp that the database sets at every update. */
function isEdit({ compiled, table, ctx }: ObjectCall, { previous, record }: MadeUpdate): boolean {
  return Object.keys(previous).some(
    (name) =>
      !compiled.isBookkeeping(name) &&
      name !== ctx.renamedField &&
      !table.columns.get(name)?.facts.derived &&
      !isSameStoredValue(previous[name], record[name]),
  );
}

function isSameStoredValue(a: unknown, b: unknown): boolean {
  return Buffer.isBuffer(a) && Buffer.isBuffer(b) ? a.equals(b) : sameValue(a, b);
}

/**
 * Locked rows that get one patch differ only in their versions. If the database adds the one, they can still share a
 * statement. Any other rows are given back as they are.
 */
export function shareStatements(
  table: Table,
  versions: readonly string[],
  writes: readonly RowWrite[],
): readonly RowWrite[] {
  if (versions.length === 0 || writes.length === 1) return writes;
  const withoutVersions = ({ values }: RowWrite): Row =>
    Object.fromEntries(Object.entries(values).filter(([name]) => !versions.includes(name)));
  const patch = withoutVersions(writes[0]!);
  if (!writes.every((write) => sameValue(withoutVersions(write), patch))) return writes;

  const raisedBy = ({ values }: RowWrite): string[] => versions.filter((name) => values[name] !== undefined);
  const groups = new Map<string, RowWrite[]>();
  for (const write of writes) addTo(groups, raisedBy(write).join(), write);
  return [...groups.values()].flatMap((group) => {
    const values = { ...patch };
    for (const name of raisedBy(group[0]!)) {
      values[name] = new SqlValue(`coalesce(${table.columns.get(name)!.sql}, 0) + 1`);
    }
    return group.map(({ previous }) => ({ previous, values }));
  });
}
