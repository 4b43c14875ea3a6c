import type { Context } from '../db/context.js';
import type { Transaction } from '../db/drivers/knex-transactions.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { findRecord, keyFor, notFound } from '../pipeline/read.js';
import type { FieldName, HistoryValue, InputOf, Named, RecordOf, StateOf } from '../schema/infer.js';
import type { ObjectDefinition } from '../schema/object.js';
import { assertFunction, Is, optionsChecker } from '../schema/options.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import { readHistory, type HistoryEntry } from '../system/history.js';
import { keepsHistory } from '../system/tracked-fields.js';
import { check, checkDelete, nextStates, type CheckResult, type NextState } from './check.js';
import { deleteAndTell, deleteOne, type OnCascade } from './delete.js';
import { insertMany, insertOne } from './insert.js';
import { checkListOptions, checkSelection, count, countBy, readPage, type ListOptions } from './list.js';
import { checkStatsOptions, stateStats, type StatsOptions } from './state-stats.js';
import type { StateStats } from './stays.js';
import { updateMany, updateOne } from './update.js';
import { requireUniqueKey, upsert } from './upsert.js';
import { conditionForWrite, type Selection, type WriteWhere } from './where.js';

export interface DeleteContext extends Context {
  /** Is given the other records that go with this one, before the commit. If it throws, nothing is deleted. */
  readonly onCascade?: OnCascade;
}

type In<O extends ObjectDefinition, N> = InputOf<Named<O, N>>;
type Out<O extends ObjectDefinition, N> = RecordOf<Named<O, N>>;

/** Reading and writing the records of the objects `O`. */
export interface Records<O extends ObjectDefinition> {
  /** Gives the stored record. */
  insert<N extends O['name']>(object: N, data: In<O, N>, ctx?: Context): Promise<Out<O, N>>;
  /** All or nothing. Gives the stored records, in the order of `rows`. */
  insertMany<N extends O['name']>(object: N, rows: readonly In<O, N>[], ctx?: Context): Promise<Out<O, N>[]>;
  /** Judges the patch against the row as it is when written. Gives the stored record. */
  update<N extends O['name']>(object: N, id: Key, patch: In<O, N>, ctx?: Context): Promise<Out<O, N>>;
  /** All or nothing, each row judged by its own state. Gives the number of rows. */
  updateMany<N extends O['name']>(
    object: N,
    where: WriteWhere<In<O, N>>,
    patch: In<O, N>,
    ctx?: Context,
  ): Promise<number>;
  /** Updates the record that has each row's values in `on`, a unique key, and inserts the other rows. */
  upsert<N extends O['name']>(
    object: N,
    rows: readonly In<O, N>[],
    options: { readonly on: readonly (keyof In<O, N> & string)[] },
    ctx?: Context,
  ): Promise<Out<O, N>[]>;
  /** Gives the record as it was. */
  delete<N extends O['name']>(object: N, id: Key, ctx?: DeleteContext): Promise<Out<O, N>>;
  get<N extends O['name']>(object: N, id: Key, ctx?: Context): Promise<Out<O, N> | null>;
  /** One page of records. */
  list<N extends O['name']>(object: N, options?: ListOptions<In<O, N>>, ctx?: Context): Promise<Out<O, N>[]>;
  count<N extends O['name']>(object: N, selection?: Selection<In<O, N>>, ctx?: Context): Promise<number>;
  /** How many records hold each value of a field. */
  countBy<N extends O['name']>(
    object: N,
    field: FieldName<Named<O, N>>,
    options?: Selection<In<O, N>> & Context,
  ): Promise<{ value: string | null; count: number }[]>;
  /** For each state of a field: how many records are in it, how long they stay, and which have waited longest. */
  stateStats<N extends O['name']>(
    object: N,
    field: FieldName<Named<O, N>>,
    options?: StatsOptions<In<O, N>> & Context,
  ): Promise<StateStats[]>;
  /** A record's moves, and the changes of its tracked fields, oldest first. */
  history<N extends O['name']>(
    object: N,
    id: Key,
    ctx?: Context,
  ): Promise<HistoryEntry<HistoryValue<Named<O, N>>>[]>;
  /** A dry run of an update, of an insert if the id is null, or of a delete if `data` is `'delete'`. */
  check<N extends O['name']>(
    object: N,
    id: Key | null,
    data: In<O, N> | 'delete',
    ctx?: Context,
  ): Promise<CheckResult>;
  /** Each move in the table from the record's state, judged by every rule. Null if no machine governs the field. */
  nextStates<N extends O['name'], F extends FieldName<Named<O, N>>>(
    object: N,
    id: Key,
    field: F,
    ctx?: Context,
  ): Promise<NextState<StateOf<Named<O, N>, F>>[] | null>;
  /** A guarded knex transaction. Engine and guarded calls inside `work` join it, whether or not they pass `trx`. */
  transaction<T>(work: (trx: Transaction) => PromiseLike<T> | T, ctx?: Context): Promise<T>;
  /** Makes `ctx` the default for the calls inside `work`. */
  withContext<T>(ctx: Context, work: () => PromiseLike<T> | T): Promise<T>;
}

const checkUpsertOptions = optionsChecker<{ on: unknown }>('the options', { on: Is.anything });

/** Parts a call's own options from the context that they came in. */
function takeOptions(given: unknown, names: readonly string[]): { options?: Row; ctx?: Context } {
  if (!isRow(given) || !names.some((name) => name in given)) return { ctx: given as Context | undefined };
  const entries = Object.entries(given);
  return {
    options: Object.fromEntries(entries.filter(([name]) => names.includes(name))),
    ctx: Object.fromEntries(entries.filter(([name]) => !names.includes(name))),
  };
}

/** The record that some work gives, with its formulas and summaries. An object that has none is spared a promise. */
function completed<R extends Row | null>(call: ObjectRead, work: Promise<R>): Promise<R> {
  if (call.compiled.computed.size === 0) return work;
  return work.then(async (row) => row && ((await call.complete([row]))[0] as R));
}

async function get(read: ObjectRead, id: Key): Promise<Row | null> {
  return (await findRecord(read, id, 'none')) ?? null;
}

/**
 * Whether a record that cannot be found may be one that the caller is not allowed to see. Its history must then stay
 * hidden too, and that of a deleted record with it, since no scope or policy can be asked about a row that is gone.
 */
async function mayBeHidden({ unit, table, scope }: ObjectRead): Promise<boolean> {
  if (scope) return true;
  if (table.facts.isView) return table.facts.hasPolicies === true;
  const { arePoliciesActive } = table.dialect;
  if (!arePoliciesActive) return false;
  const { rows } = await unit.query(arePoliciesActive, [table.sql]);
  return rows[0]![0] === true;
}

async function history(read: ObjectRead, id: Key): Promise<HistoryEntry[]> {
  // With no history kept, no delete is marked. So what is left under a key may be of another tenant's record.
  if (read.scope && !keepsHistory(read.compiled)) return [];
  const record = await findRecord(read, id, 'none');
  const key = (record?.[read.compiled.key] as Key | undefined) ?? keyFor(read, id);
  if (key === undefined || (!record && (await mayBeHidden(read)))) return [];
  return read.unit.run(readHistory(read.table, key, record !== undefined));
}

export function createRecords(core: EngineCore): Omit<Records<ObjectDefinition>, 'transaction'> {
  type Work<C, T> = (call: C) => Promise<T>;
  const writing = async <T>(
    object: string,
    ctx: Context | undefined,
    work: Work<ObjectWrite, T>,
  ): Promise<T> => await core.write(object, core.contexts.resolve(ctx), work);
  const reading = async <T>(
    object: string,
    ctx: Context | undefined,
    work: Work<ObjectRead, T>,
  ): Promise<T> => await core.read(object, core.contexts.resolve(ctx), work);

  return {
    insert: (object, data, ctx) => writing(object, ctx, (write) => completed(write, insertOne(write, data))),
    insertMany: (object, rows, ctx) =>
      writing(object, ctx, async (write) => write.complete(await insertMany(write, rows))),
    update: (object, id, patch, ctx) =>
      writing(object, ctx, (write) => completed(write, updateOne(write, id, patch))),
    updateMany: (object, where, patch, ctx) =>
      writing(object, ctx, (write) => updateMany(write, conditionForWrite(write, where), patch)),
    upsert: (object, rows, options, ctx) =>
      writing(object, ctx, async (write) => {
        const outcomes = await upsert(write, rows, {
          keys: [requireUniqueKey(write, checkUpsertOptions(options).on)],
          patch: (data) => data,
        });
        return write.complete(outcomes.map(({ record }) => record));
      }),
    async delete(object, id, given) {
      if (!isRow(given) || !('onCascade' in given))
        return writing(object, given, (write) => deleteOne(write, id));
      const { onCascade, ...ctx } = given as DeleteContext;
      if (onCascade !== undefined) assertFunction(onCascade, 'onCascade in ctx');
      return writing(object, ctx, (write) =>
        onCascade ? deleteAndTell(write, id, onCascade) : deleteOne(write, id),
      );
    },
    get: (object, id, ctx) => reading(object, ctx, (read) => completed(read, get(read, id))),
    list: (object, options, ctx) =>
      reading(object, ctx, async (read) =>
        (await readPage(read, checkListOptions(options))).map(({ row }) => row),
      ),
    count: (object, selection, ctx) => reading(object, ctx, (read) => count(read, checkSelection(selection))),
    async countBy(object, field, given) {
      const { options, ctx } = takeOptions(given, ['where', 'search']);
      return reading(object, ctx, (read) => countBy(read, field, checkSelection(options)));
    },
    async stateStats(object, field, given) {
      const { options, ctx } = takeOptions(given, ['where', 'search', 'longest']);
      return reading(object, ctx, (read) => stateStats(read, field, checkStatsOptions(options)));
    },
    history: (object, id, ctx) => reading(object, ctx, (read) => history(read, id)),
    check: async (object, id, data, ctx) =>
      data === 'delete'
        ? checkDelete(core, object, id, core.contexts.resolve(ctx))
        : check(core, object, id, data, core.contexts.resolve(ctx)),
    nextStates: (object, id, field, ctx) =>
      reading(object, ctx, async (read) => {
        const record = (await findRecord(read, id, 'none')) ?? notFound(object, id);
        return (await nextStates(read, [record], field))?.[0] ?? null;
      }),
    withContext: (ctx, work) => core.contexts.withContext(ctx, work),
  } as Omit<Records<ObjectDefinition>, 'transaction'>;
}
