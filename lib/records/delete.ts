import { readAgain } from '../pipeline/cascades.js';
import { namesComputed } from '../pipeline/complete.js';
import { assertExpected } from '../pipeline/expect.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { findRecord, notFound } from '../pipeline/read.js';
import { keptAsItIs } from '../pipeline/vetoes.js';
import type { DeletedRecord } from '../pipeline/write-context.js';
import { sameValue, type Row } from '../schema/row.js';
import { Deletion } from './deletion.js';

export type OnCascade = (records: readonly DeletedRecord[]) => unknown;

/** Carries the rows that the database would not delete out of a savepoint. */
class Vetoed extends Error {
  constructor(readonly rows: readonly Row[]) {
    super();
  }
}

/** Gives the record as it was. A trigger may change it in place of deleting it, but may not leave it as it is. */
export async function deleteOne(write: ObjectWrite, id: unknown): Promise<Row> {
  const object = write.registered.name;
  const record = (await findRecord(write, id, 'delete')) ?? notFound(object, id);
  const [whole] = await write.complete([record]);
  const [vetoed] = await deleteRows(write, [record]);
  if (!sameValue(vetoed, record)) return whole!;
  throw keptAsItIs(object, id, 'deleted');
}

/** As `deleteOne`, and then tells the caller of the other records that have gone, while it can still be rolled back. */
export async function deleteAndTell(first: ObjectWrite, id: unknown, onCascade: OnCascade): Promise<Row> {
  const { registered, compiled } = first;
  const deleted: DeletedRecord[] = [];
  const write = await first.run(
    first.forObject(registered, {
      ...first.ctx,
      noteDeleted: (each) => deleted.push(each),
    }),
  );
  const own = await deleteOne(write, id);
  const others = deleted.filter(
    ({ object, record }) => object !== registered.name || record[compiled.key] !== own[compiled.key],
  );
  if (others.length > 0) await write.core.runCallbacks(write.unit, async () => await onCascade(others));
  return own;
}

/**
 * Deletes locked rows, and does to the rows that point to them what their lookups say. Gives those that a
 * trigger or a policy has kept.
 */
export async function deleteRows(write: ObjectWrite, rows: readonly Row[]): Promise<Row[]> {
  const { core, unit, registered, table } = write;
  if (rows.length === 0) return [];
  const seen = namesComputed(write, write.ctx.expect) ? await write.complete([...rows], true) : rows;
  for (const record of seen) assertExpected(write, record);
  const deletion = new Deletion(write);
  await write.run(deletion.judge(write, rows));
  deletion.markDeleting(registered, rows);
  const plan = await write.run(deletion.plan(registered, rows));
  const cascades = await unit.run(core.cascades.from(unit, table.name));
  if (!plan.hasReferrers && cascades.length === 0) return write.run(deletion.remove(registered, rows));

  try {
    return await unit.savepoint(async () => {
      await write.run(deletion.carryOut(plan));
      const vetoed = await write.run(deletion.remove(registered, rows));
      if (vetoed.length > 0) throw new Vetoed(vetoed);
      return [];
    });
  } catch (error) {
    if (!(error instanceof Vetoed)) throw error;
    return deleteAroundVetoed(write, rows, error.rows);
  }
}

/** A row that stays must keep its children, so the others are deleted without it, and then it is tried by itself. */
async function deleteAroundVetoed(
  write: ObjectWrite,
  rows: readonly Row[],
  vetoed: readonly Row[],
): Promise<Row[]> {
  const { registered, compiled } = write;
  const keysOf = (some: readonly Row[]): Set<unknown> => new Set(some.map((row) => row[compiled.key]));
  const vetoedKeys = keysOf(vetoed);
  const kept = await deleteRows(
    write,
    rows.filter((row) => !vetoedKeys.has(row[compiled.key])),
  );

  // Deleting the others may have changed these rows, or taken them along.
  const { kept: left } = await write.run(readAgain(write.table, vetoed));
  const tried = left.map(({ record }) => record);
  const keptAgain = await removeRows(write, tried);
  const keptKeys = keysOf(keptAgain);
  const deletion = new Deletion(write);
  const gone = deletion.markDeleting(
    registered,
    tried.filter((row) => !keptKeys.has(row[compiled.key])),
  );
  await write.run(deletion.carryOut(await write.run(deletion.plan(registered, gone))));
  return [...kept, ...keptAgain];
}

/** Deletes locked rows, whatever lookups point to them. Gives those that a trigger or a policy has kept. */
export async function removeRows(write: ObjectWrite, rows: readonly Row[]): Promise<Row[]> {
  const deletion = new Deletion(write);
  await write.run(deletion.judge(write, rows, true));
  deletion.markDeleting(write.registered, rows);
  return write.run(deletion.remove(write.registered, rows));
}
