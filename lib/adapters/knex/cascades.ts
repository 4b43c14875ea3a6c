// A write to a table that is not registered is knex's own. But its foreign keys may lead into registered tables,
// and then it runs in a transaction in which what they did is judged and recorded.
import { physicalName } from '../../db/drivers/knex-pool.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { Cascade, Watched } from '../../pipeline/cascades.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { acceptUpdateCascades } from '../../pipeline/update-cascades.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { Deletion } from '../../records/deletion.js';
import { WritegateError } from '../../schema/errors.js';
import { isRow } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { selectValue, setOffBy, type ParentChange, type RowSet } from '../../tables/foreign-key-actions.js';
import { lockChosen } from './chosen-rows.js';
import type { Builder } from './knex-internals.js';
import type { Written } from './tables.js';

/** Whether a write could set off a foreign key's action. A plain insert cannot. */
export const mayCascade = ({ _method: method, _single: { merge } }: Builder): boolean =>
  method !== 'insert' || merge !== undefined;

/** Runs a write to an unregistered table whose cascades have been read. `passOn` runs it as knex would. */
export function runWithCascades(
  core: EngineCore,
  builder: Builder,
  written: Written,
  ctx: WriteContext,
  passOn: () => Promise<unknown>,
): Promise<unknown> {
  const cascades = mayCascade(builder) ? core.cascades.knownFrom(written) : undefined;
  if (!cascades?.length) return passOn();
  const cause = findCause(core, builder);
  if (setOffBy(cascades, cause).length === 0) return passOn();
  const obstacle = findObstacle(builder);
  if (obstacle) {
    const reason = `a foreign key would carry it into a registered table, and ${obstacle}`;
    return Promise.reject(cannotJudge(written.name, reason));
  }

  return core.database.transaction(ctx, async ({ trx }) => {
    const inside = { ...ctx, trx };
    const { watched, parents } = await core.database.write(inside, (unit) =>
      watch(core, unit, builder, written, cause),
    );
    const result = await passOn();
    assertNoOtherRows(written, builder, result, parents);
    const [first] = watched.keys();
    if (first) await core.write(first.name, inside, (write) => accept(write, watched, cause));
    return result;
  });
}

function findCause({ database }: EngineCore, { _method: method, _single: single }: Builder): ParentChange {
  if (method !== 'update' && method !== 'insert') return 'delete';
  const toColumns = (keys: readonly unknown[]): string[] =>
    keys.map((key) => physicalName(database.knex, String(key).split('.').at(-1)!));
  if (method === 'update') return toColumns(Object.keys({ ...single.counter, ...single.update }));

  const { updates } = single.merge!;
  if (isRow(updates)) return toColumns(Object.keys(updates));
  const inserted = [single.insert].flat().flatMap((row) => Object.keys(row ?? {}));
  // The columns by which a row is met get the values that they have.
  const target = toColumns([single.onConflict].flat());
  return toColumns(Array.isArray(updates) ? updates : inserted).filter((name) => !target.includes(name));
}

function findObstacle({ _method: method, _connection: connection }: Builder): string | undefined {
  if (connection) return 'it names its own connection. Use transacting().';
  if (method === 'truncate') return 'a truncate shows no rows. Use del().';
  if (method === 'upsert') return 'upsert() replaces rows unseen. Use onConflict().merge().';
  if (method === 'insert')
    return 'a merge shows no rows. Name the columns to merge, without those that are pointed to.';
  return undefined;
}

/** Locks the rows that the write names, and reads the registered rows that their foreign keys lead to. */
async function watch(
  core: EngineCore,
  unit: UnitOfWork,
  builder: Builder,
  written: Written,
  cause: ParentChange,
): Promise<{ watched: Watched; parents: number }> {
  const { knex, dialect } = core.database;
  const starts = new Map<Cascade, RowSet>();
  let parents = Infinity;
  for (const cascade of setOffBy(await core.cascades.from(unit, written), cause)) {
    const columns = cascade.foreignKey.referencedColumns;
    const values = columns.map((name) =>
      knex.raw(selectValue(dialect, written.qualifier, cascade.parentFacts, name)),
    );
    const tuples = await lockChosen({ core, unit, subject: written.name }, builder, written, values);
    starts.set(cascade, { columns, tuples });
    parents = Math.min(parents, tuples.length);
  }
  return { watched: await core.cascades.watch(unit, cause, starts), parents };
}

/** Another transaction may have added a row between the read and the write, and nobody has watched its children. */
function assertNoOtherRows(
  { name }: Written,
  { _single: { returning } }: Builder,
  result: unknown,
  parents: number,
): void {
  const count = returning && Array.isArray(result) ? result.length : Number(result);
  if (count > parents) {
    throw new WritegateError('CONFLICT', `${name} gained rows while it was being written. Try again.`);
  }
}

function accept(write: ObjectWrite, watched: Watched, cause: ParentChange): Promise<void> {
  return cause === 'delete'
    ? new Deletion(write).acceptCascades(watched)
    : acceptUpdateCascades(write, watched);
}
