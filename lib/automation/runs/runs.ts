import { Type } from '@sinclair/typebox';
import type { Lock } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import { checkLimit, parseCutoff } from '../../records/paging.js';
import { WritegateError } from '../../schema/errors.js';
import { checkOptions } from '../../schema/options.js';
import type { Key, Row } from '../../schema/row.js';
import { assertFits, freeKeys, keysShape, wordShape } from '../../schema/shape.js';
import { show } from '../../schema/wording.js';
import type { RunChange, RunRow, RunStatus, StepRecord } from '../../system/runs.js';
import { applyContinuation } from './continuations.js';
import type { RunQueue } from './queue.js';

/** One run of an effect or a workflow. */
export interface Run {
  id: string;
  kind: 'effect' | 'workflow';
  name: string;
  status: RunStatus;
  /** How many tries its present step has had. */
  attempt: number;
  /** The record whose change queued it. */
  object: string | null;
  recordId: string | null;
  eventKey: string | null;
  /** The run that caused it. */
  parentRunId: string | null;
  input: unknown;
  /** For a workflow: the hash of its graph and its parameters when it was queued, and its finished nodes. */
  revision?: string;
  parameters?: Row;
  steps?: StepRecord[];
  result: unknown;
  /** Of its latest try. */
  error: string | null;
  /** The transition that follows it, and what has become of that. */
  continuation: RunRow['continuation'];
  createdAt: string;
  finishedAt: string | null;
}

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
  list(filter?: RunFilter): Promise<Run[]>;
  get(id: string): Promise<Run | null>;
  /** Queues a failed or cancelled run again. Once its `onFailure` has fired, that takes `force`. */
  retry(id: string, options?: { readonly force?: boolean }): Promise<Run>;
  /** Fires a pending continuation now. If it is still blocked, this throws the reason. */
  continue(id: string): Promise<Run>;
  /** Cancels a queued or running run. A running handler's signal aborts when its lease is next renewed. */
  cancel(id: string): Promise<Run>;
  /** Deletes finished runs, sparing those with a pending continuation. Gives their number. */
  prune(options: { readonly olderThan: number | Date }): Promise<number>;
}

export function toRun(row: RunRow): Run {
  const { id, handler, status, attempt, object, recordId, eventKey, payload, result, error, continuation } =
    row;
  const kind = handler.startsWith('effect') ? 'effect' : 'workflow';
  const more = kind === 'workflow' && {
    revision: payload.revision as string,
    parameters: payload.parameters as Row,
    steps: row.steps ?? [],
  };
  return {
    ...{ id, kind, name: handler.slice(kind.length + 1), status, attempt, object, recordId, eventKey },
    ...{ parentRunId: row.parentId, input: payload.input, ...more, result, error, continuation },
    createdAt: new Date(row.createdMs).toISOString(),
    finishedAt: row.finishedMs === null ? null : new Date(row.finishedMs).toISOString(),
  };
}

const Text = Type.String({ pattern: '^[^\\0]*$' });
const FilterShape = keysShape(
  {},
  {
    status: wordShape(['queued', 'running', 'succeeded', 'failed', 'cancelled']),
    kind: wordShape(['effect', 'workflow']),
    recordId: Type.Union([Text, Type.Integer()], { expected: 'an id' }),
    ...{ name: Text, object: Text, eventKey: Text, before: Text, ...freeKeys('limit') },
  },
);
const PRUNED_AT_ONCE = 5000;

export function findRun(
  { table }: RunQueue,
  unit: UnitOfWork,
  id: unknown,
  lock: Lock,
): Promise<RunRow | undefined> | undefined {
  return typeof id === 'string' && /^[\w-]+$/.test(id) ? table.find(unit, id, lock) : undefined;
}

export function runNotFound(id: unknown): never {
  throw new WritegateError('RUN_NOT_FOUND', `There is no run ${show(id)}.`, { runId: id });
}

function wrongStatus({ id, status }: RunRow, wanted: string): never {
  throw new WritegateError('INVALID_STATE', `The run ${id} is ${status}, and ${wanted}.`, {
    runId: id,
    status,
  });
}

export function createRuns(queue: RunQueue): Runs {
  const { core, table } = queue;
  const get = async (id: string): Promise<RunRow | undefined> =>
    core.readOwn(async (unit) => findRun(queue, unit, id, 'none'));
  const change = (id: string, decide: (run: RunRow) => RunChange): Promise<Run> =>
    core.writeOwn(async (unit) => {
      const changes = decide((await findRun(queue, unit, id, 'update')) ?? runNotFound(id));
      await table.change(unit, [id], changes);
      if (changes.status === 'queued') queue.announce(unit, [{ id, attempt: 0 }]);
      return toRun((await table.find(unit, id, 'update'))!);
    });

  return {
    async list(filter = {}) {
      assertFits(FilterShape, filter, 'filter', 'INVALID_INPUT');
      const { status, kind, name, object, recordId, eventKey, before, limit } = filter;
      const handlers =
        name === undefined
          ? undefined
          : (kind ? [kind] : ['effect', 'workflow']).map((each) => `${each} ${name}`);
      const where = { status, object, recordId: recordId?.toString(), eventKey };
      return (
        await core.readOwn((unit) =>
          table.list(unit, where, { kind, handlers, before, limit: checkLimit(limit) }),
        )
      ).map(toRun);
    },
    get: (id) => get(id).then((run) => (run ? toRun(run) : null)),
    retry: (id, options) =>
      change(id, (run) => {
        const { force } = checkOptions(options, ['force']);
        if (run.status !== 'failed' && run.status !== 'cancelled')
          wrongStatus(run, 'only a failed or cancelled one can be retried');
        if (run.continuation?.state === 'applied' && force !== true) {
          throw new WritegateError(
            'RUN_SETTLED',
            `The run ${id} has fired ${run.continuation.transition} already. Force the retry to run it all the same.`,
            { runId: id },
          );
        }
        // A node that ended the run as a failure is the one to try again.
        const steps = run.steps?.filter(({ terminate }) => terminate !== 'failure') ?? null;
        return { status: 'queued', attempt: 0, dueIn: 0, steps, continuation: null, finishedMs: null };
      }),
    async continue(id) {
      const run = (await get(id)) ?? runNotFound(id);
      if (!run.continuation) wrongStatus(run, 'has no continuation');
      await applyContinuation(queue, id, 'update');
      return toRun((await get(id)) ?? run);
    },
    cancel: (id) =>
      change(id, (run) => {
        if (run.status !== 'queued' && run.status !== 'running')
          wrongStatus(run, 'only a queued or running one can be cancelled');
        return { status: 'cancelled', lease: null, dueIn: null, finishedMs: core.now().getTime() };
      }),
    async prune(options) {
      const before = parseCutoff(options?.olderThan, core.now().getTime());
      let total = 0;
      for (let count; (count = await core.writeOwn((unit) => table.prune(unit, before, PRUNED_AT_ONCE))) > 0;)
        total += count;
      return total;
    },
  };
}
