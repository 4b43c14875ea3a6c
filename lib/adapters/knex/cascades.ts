// A write to a table that is not registered is knex's own. But its foreign keys may lead into registered tables,
// and then it runs in a transaction in which what they did is judged and recorded.
import type { TableName } from '../../db/dialects/facts.js';
import { physicalName } from '../../db/drivers/knex-pool.js';
import { confineValue } from '../../db/fragments.js';
import type { Scope } from '../../db/scope.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { Cascade, Watched } from '../../pipeline/cascades.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { acceptUpdateCascades } from '../../pipeline/update-cascades.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import type { DeleteVerdicts } from '../../records/delete-verdicts.js';
import { Deletion } from '../../records/deletion.js';
import { WritegateError } from '../../schema/errors.js';
import { isRow } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { selectValue, setOffBy, type ParentChange, type RowSet } from '../../tables/foreign-key-actions.js';
import { lockChosen } from './chosen-rows.js';
import { throwDriversError } from './driver-errors.js';
import { asQuery, compileValue, isSql, withWheresGrouped, type Builder } from './knex-internals.js';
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
  passOn: (instead?: Builder) => Promise<unknown>,
): Promise<unknown> {
  const cascades = mayCascade(builder) ? core.cascades.knownFrom(written) : undefined;
  if (!cascades?.length) return passOn();
  if (builder._method !== 'del') assertSetsOnlyNamedColumns(core, builder, written);
  const cause = findCause(core, builder);
  // A view's columns may go by other names than those that the foreign keys know.
  const ofOtherTables = cascades.filter(({ parent }) => parent.name !== written.name);
  const isThroughView = ofOtherTables.some((cascade) =>
    actsOn(cascade, cause === 'delete' ? 'delete' : 'update'),
  );
  if (!isThroughView && setOffBy(cascades, cause).length === 0) return passOn();
  const obstacle = isThroughView
    ? `it goes through a view or a rule. Write ${ofOtherTables[0]!.parent.name} itself.`
    : findObstacle(builder);
  if (obstacle) throw cannotFollow(written, obstacle);

  const work = async ({ trx }: Scope): Promise<unknown> => {
    const inside = { ...ctx, trx };
    const { watched, parents, addresses } = await core.database.write(inside, (unit) =>
      watch(core, unit, builder, written, cause),
    );
    const [first] = watched.keys();
    const verdicts =
      first && cause === 'delete'
        ? await core.write(first.name, inside, async (write) =>
            write.run(new Deletion(write).judgeWatched(watched)),
          )
        : undefined;
    const result = await passOn(addresses && narrowTo(core, builder, written, addresses));
    assertNoOtherRows(written, builder, result, parents);
    if (first) await core.write(first.name, inside, (write) => accept(write, watched, verdicts));
    return result;
  };
  return core.database.transaction(ctx, work).catch(throwDriversError);
}

/** Whether a cascade follows that kind of write to its parent. */
export const actsOn = ({ foreignKey }: Cascade, verb: 'delete' | 'update'): boolean =>
  (verb === 'delete' ? foreignKey.onDelete : foreignKey.onUpdate) !== 'none';

export const cannotFollow = ({ name }: TableName, obstacle: string): WritegateError =>
  cannotJudge(name, `a foreign key would carry it into a registered table, and ${obstacle}`);

/** Raw SQL for one column could go on to set another, which a foreign key follows. */
function assertSetsOnlyNamedColumns(
  { database, cascades }: EngineCore,
  builder: Builder,
  written: Written,
): void {
  if (!cascades.knownFrom(written)!.some((cascade) => actsOn(cascade, 'update'))) return;
  const { update, merge } = builder._single;
  for (const [key, value] of Object.entries({ ...update, ...(isRow(merge?.updates) && merge.updates) })) {
    if (!isSql(value)) continue;
    confineValue(database.dialect, compileValue(builder, value), (fault) =>
      cannotFollow(written, `the SQL for ${key} ${fault}`),
    );
  }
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
): Promise<{ watched: Watched; parents: number; addresses: unknown[] | undefined }> {
  const { knex, dialect } = core.database;
  const starts = new Map<Cascade, RowSet>();
  const site = { core, unit, subject: written.name, lock: 'delete' } as const;
  const address = dialect.rowAddress && knex.raw(`${written.qualifier}.${dialect.rowAddress}`);
  const addresses = address ? (await lockChosen(site, builder, written, [address])).flat() : undefined;
  const narrowed = addresses ? narrowTo(core, builder, written, addresses) : builder;
  let parents = Infinity;
  for (const cascade of setOffBy(await unit.run(core.cascades.from(unit, written)), cause)) {
    const columns = cascade.foreignKey.referencedColumns;
    const values = columns.map((name) =>
      knex.raw(selectValue(dialect, written.qualifier, cascade.parentFacts, name)),
    );
    const tuples = await lockChosen(site, narrowed, written, values);
    starts.set(cascade, { columns, tuples });
    parents = Math.min(parents, tuples.length);
  }
  return { watched: await unit.run(core.cascades.watch(unit, cause, starts)), parents, addresses };
}

/** Keeps a write to the rows that were locked. Others may come to meet its condition meanwhile, and their children are not watched. */
function narrowTo(
  { database: { dialect } }: EngineCore,
  builder: Builder,
  { qualifier }: Written,
  addresses: unknown[],
): Builder {
  const narrowed = withWheresGrouped(builder);
  asQuery(narrowed).whereRaw(dialect.among(`${qualifier}.${dialect.rowAddress}`), [addresses as string[]]);
  return narrowed;
}

/** Where rows have no address, the locks keep new ones out at the default isolation level. This notices any that got in. */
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

/** `verdicts` are given for a delete. */
async function accept(
  write: ObjectWrite,
  watched: Watched,
  verdicts: DeleteVerdicts | undefined,
): Promise<void> {
  return write.run(
    verdicts ? new Deletion(write, verdicts).acceptCascades(watched) : acceptUpdateCascades(write, watched),
  );
}
