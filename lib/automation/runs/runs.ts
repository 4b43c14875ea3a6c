// `engine.runs`: what an operator can ask of runs, and do to them.
import type { CallContext, Context } from '../../db/context.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import { assertMayActForAll } from '../../pipeline/actor-scopes.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { parseCutoff } from '../../records/cutoff.js';
import { WritegateError } from '../../schema/errors.js';
import { Is, oneOf, optionsChecker } from '../../schema/options.js';
import type { Key } from '../../schema/row.js';
import { countRuns } from '../../system/run-counts.js';
import { RUN_STATUSES, type RunRow, type RunStatus } from '../../system/run-row.js';
import type { RunChange, RunTable } from '../../system/runs.js';
import { allOf } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';
import type { Continuations } from './continuations.js';
import { findRunScope, havingGivenKey } from './run-scope.js';
import { runNotFound, toRun, type Run } from './run.js';
import type { Runners } from './runner.js';
import type { Settler } from './settle.js';
import { toStats, type RunStats } from './stats.js';

export interface RunFilter {
  readonly status?: RunStatus;
  readonly kind?: Run['kind'];
  readonly name?: string;
  readonly object?: string;
  readonly recordId?: Key;
  readonly eventKey?: string;
  /** The id of the last run of the page before. */
  readonly before?: string;
  /** The default is 100. */
  readonly limit?: number;
}

export interface Runs {
  /** Newest first. */
  list(filter?: RunFilter, ctx?: Context): Promise<Run[]>;
  get(id: string, ctx?: Context): Promise<Run | null>;
  /** The depth of the queue, the oldest wait and the failures, for each effect, workflow and timer. */
  stats(ctx?: Context): Promise<RunStats[]>;
  /** Queues a failed or cancelled run again. Once its `onFailure` has fired, that takes `force`. */
  retry(id: string, options?: { readonly force?: boolean }, ctx?: Context): Promise<Run>;
  /** Fires a pending continuation now. If it is still blocked, this throws the reason. */
  continue(id: string, ctx?: Context): Promise<Run>;
  /** Cancels a queued or running run. A running handler's signal aborts when its lease is next renewed. */
  cancel(id: string, ctx?: Context): Promise<Run>;
  /** Deletes finished runs, sparing those with a pending continuation. Gives their number. */
  prune(options: { readonly olderThan: number | Date }, ctx?: Context): Promise<number>;
}

const KINDS = ['effect', 'workflow'];
const PRUNED_AT_ONCE = 5000;

const checkFilter = optionsChecker<RunFilter>('the filter', {
  status: oneOf(RUN_STATUSES),
  kind: oneOf(KINDS),
  name: Is.text,
  object: Is.text,
  recordId: { expected: 'an id', accepts: (value) => Is.text.accepts(value) || Number.isInteger(value) },
  eventKey: Is.text,
  before: Is.text,
  limit: Is.positiveCount,
});
const checkRetryOptions = optionsChecker<{ force?: boolean }>('the options', { force: Is.flag });
const checkPruneOptions = optionsChecker<{ olderThan: unknown }>('the options', { olderThan: Is.anything });

function wrongStatus({ id, status }: RunRow, reason: string): WritegateError {
  return new WritegateError('INVALID_STATE', `The run ${id} is ${status}, and ${reason}.`, {
    runId: id,
    status,
  });
}

function decideRetry(run: RunRow, force: boolean): RunChange {
  const { id, status, continuation } = run;
  if (status !== 'failed' && status !== 'cancelled') {
    throw wrongStatus(run, 'only a failed or cancelled one can be retried');
  }
  if (run.payload.erased) throw wrongStatus(run, 'its values have been erased');
  if (continuation?.state === 'applied' && !force) {
    const message = `The run ${id} has fired ${continuation.transition} already. Force the retry to run it all the same.`;
    throw new WritegateError('RUN_SETTLED', message, { runId: id });
  }
  // A node that ended the run as a failure is the one to try again.
  const steps = run.steps?.filter(({ terminate }) => terminate !== 'failure') ?? null;
  return {
    status: 'queued',
    attempt: 0,
    dueIn: 0,
    steps,
    continuation: null,
    isSlow: null,
    finishedMs: null,
  };
}

/** An id means a record of the caller's own tenant, in `object` or else in any object that can have runs. */
async function openTenantTables(
  core: EngineCore,
  unit: UnitOfWork,
  object: string | undefined,
): Promise<Table[]> {
  if (!unit.dialect.searchPaths) return [];
  const tables: Table[] = [];
  for (const { name, compiled, extensions } of core.objects.values()) {
    const isMeant = object === undefined ? extensions.length > 0 : name === object;
    if (isMeant) tables.push(await unit.run(core.catalog.table(unit, compiled.object)));
  }
  return tables;
}

export function createRuns(
  core: EngineCore,
  table: RunTable,
  settler: Settler,
  runners: Runners,
  continuations: Continuations,
  timerHandlers: readonly string[],
): Runs {
  const find = (id: string, ctx: CallContext): Promise<RunRow | undefined> =>
    core.readOwn(async (unit) => table.find(unit, id, 'none', await findRunScope(core, unit)), ctx);

  const change = async (
    id: string,
    ctx: Context | undefined,
    act: (unit: UnitOfWork, run: RunRow) => Promise<void>,
  ): Promise<Run> =>
    core.writeOwn(async (unit) => {
      const run = await table.find(unit, id, 'update', await findRunScope(core, unit));
      await act(unit, run ?? runNotFound(id));
      const changed = await table.find(unit, id, 'update');
      return toRun(changed!);
    }, core.contexts.resolve(ctx));

  async function retry(unit: UnitOfWork, run: RunRow, force: boolean): Promise<void> {
    const isOrdered = runners.get(run.handler)?.isOrdered ?? true;
    const orderKey = isOrdered ? (run.recordId ?? run.deletedId) : null;
    await settler.settle(unit, [{ ...run, attempt: 0 }], { ...decideRetry(run, force), orderKey });
    if (orderKey !== null) await table.lines.makeRoomFor(unit, run.id);
  }

  async function cancel(unit: UnitOfWork, run: RunRow): Promise<void> {
    if (run.status !== 'queued' && run.status !== 'running') {
      throw wrongStatus(run, 'only a queued or running one can be cancelled');
    }
    await settler.cancel(unit, run);
  }

  return {
    async list(filter, ctx) {
      const { name, recordId, limit = 100, ...rest } = checkFilter(filter);
      const handlers = name === undefined ? undefined : KINDS.map((kind) => `${kind} ${name}`);
      const query = { ...rest, handlers, recordId: recordId?.toString(), limit };
      const rows = await core.readOwn(async (unit) => {
        const tables = recordId === undefined ? [] : await openTenantTables(core, unit, query.object);
        if (!core.scopes) return table.list(unit, { ...query, tables });
        const byKey = query.eventKey === undefined ? undefined : havingGivenKey(query.eventKey);
        const also = allOf([byKey, await findRunScope(core, unit)]);
        return table.list(unit, { ...query, eventKey: undefined, tables, also });
      }, core.contexts.resolve(ctx));
      return rows.map(toRun);
    },

    async get(id, ctx) {
      const run = await find(id, core.contexts.resolve(ctx));
      return run ? toRun(run) : null;
    },

    async stats(ctx) {
      const counts = await core.readOwn(
        async (unit) => countRuns(unit, await findRunScope(core, unit)),
        core.contexts.resolve(ctx),
      );
      return toStats([...runners.keys(), ...timerHandlers], counts, core.now());
    },

    async retry(id, options, ctx) {
      const { force = false } = checkRetryOptions(options);
      return change(id, ctx, (unit, run) => retry(unit, run, force));
    },

    async continue(id, given) {
      const ctx = core.contexts.resolve(given);
      const run = (await find(id, ctx)) ?? runNotFound(id);
      if (!run.continuation) throw wrongStatus(run, 'has no continuation');
      await core.contexts.within({ trx: ctx.trx }, () => continuations.apply(run));
      // The transition may have taken its record out of the caller's scope.
      return toRun((await core.readOwn((unit) => table.find(unit, id, 'none'), ctx)) ?? run);
    },

    cancel: (id, ctx) => change(id, ctx, cancel),

    async prune(options, given) {
      const ctx = core.contexts.resolve(given);
      assertMayActForAll(core, ctx.actor, 'prune runs');
      const beforeMs = parseCutoff(checkPruneOptions(options).olderThan, core.now().getTime());
      await core.writeOwn((unit) => table.pruneBlocked(unit, beforeMs), ctx);
      let total = 0;
      for (;;) {
        const count = await core.writeOwn((unit) => table.prune(unit, beforeMs, PRUNED_AT_ONCE), ctx);
        if (count === 0) return total;
        total += count;
      }
    },
  };
}
