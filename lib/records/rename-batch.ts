// One transaction of a rename.
import type { Lock } from '../db/steps.js';
import { inBatch } from '../pipeline/batch.js';
import type { Change, RowDraft } from '../pipeline/change.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockParentsOfKeys, locksParents } from '../pipeline/parents-first.js';
import { within } from '../pipeline/row-scope.js';
import { checkUnique } from '../pipeline/unique.js';
import { emptyDraft, toProblem } from '../rules/draft.js';
import { asState, toFieldValue } from '../rules/machines.js';
import { ValidationError } from '../schema/errors.js';
import { Refusal, SqlValue, type Key, type Row } from '../schema/row.js';
import { readLastStates } from '../system/history.js';
import { among, findWhere } from '../tables/select.js';

export interface Rename {
  readonly field: string;
  readonly from: string;
  readonly to: string;
}

/** The rows that are in the old state, and those that were cleared from it, whose next move is judged from there. */
export async function findHolders(
  call: ObjectRead,
  { field, from }: Rename,
  rows: readonly Row[],
): Promise<Row[]> {
  const { key, stateFields } = call.compiled;
  const cleared = stateFields.includes(field) ? rows.filter((row) => asState(row[field]) === null) : [];
  const keys = cleared.map((row) => row[key] as Key);
  const last = keys.length > 0 ? await call.run(readLastStates(call.table, field, keys)) : undefined;
  return rows.filter((row) => (asState(row[field]) ?? last?.get(String(row[key]))) === from);
}

/** Renames those of some records that are still in the old state. It gives the keys that it could not lock as `skipped`. */
export async function renameBatch(
  write: ObjectWrite,
  rename: Rename,
  keys: readonly Key[],
  lock: Lock,
): Promise<{ renamed: number; skipped: Key[] }> {
  const { table, compiled } = write;
  const { field } = rename;
  const patch = buildPatch(write, rename);
  if (locksParents(write)) await write.run(lockParentsOfKeys(write, keys, { event: 'update', patch: {} }));
  const rows = await write.run(
    findWhere(table, within(write.scope, among(table, table.key, keys)), { lock }),
  );
  const holders = await findHolders(write, rename, rows);
  const { inState = [], cleared = [] } = Object.groupBy(holders, (row) =>
    asState(row[field]) === null ? 'cleared' : 'inState',
  );

  // Nobody is editing the records, so they are neither stamped nor put to the rules, which an old one may well
  // break. Whatever else the database changes with them, as by a trigger, is judged when they are stored.
  const drafts = inState.map((row): RowDraft => ({
    ...emptyDraft(row, write.hookContext),
    values: { ...patch },
  }));
  // The database's own refusal would not say which records are in the way.
  await write.run(checkUnique(write, drafts));
  await inBatch(write, async (batch) => write.run(batch.accept(drafts)));
  // A cleared record stays as it is. Its history gains the clearing again, under the new name.
  const clearings = cleared.map((record): Change => ({
    event: 'update',
    previous: { ...record, [field]: patch[field] },
    record,
  }));
  if (clearings.length > 0) await write.run(write.record(clearings));

  const locked = new Set(rows.map((row) => row[compiled.key]));
  return { renamed: holders.length, skipped: keys.filter((key) => !locked.has(key)) };
}

function buildPatch({ table, compiled, hookContext }: ObjectWrite, { field, to }: Rename): Row {
  const { check, definition } = compiled.fields.get(field)!;
  const checked = check(toFieldValue(definition, to));
  const value =
    checked instanceof Refusal ? checked : table.fit(table.columns.get(field)!, checked, hookContext.now);
  if (value instanceof Refusal) throw new ValidationError(compiled.object.name, [toProblem(field, value)]);

  const patch: Row = { [field]: value };
  for (const { name, sql, facts } of table.columns.values()) {
    if (facts.stampsUpdates) patch[name] = new SqlValue(sql);
  }
  return patch;
}
