import type { Cause } from '../../db/context.js';
import type { Steps } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { ExtensionCall } from '../../pipeline/extension.js';
import { newId } from '../../pipeline/ids.js';
import type { Logger } from '../../schema/logger.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunTable } from '../../system/runs.js';
import type { Append } from '../../tables/append.js';
import type { Announcer } from './announcer.js';
import { toOrigin, type Origin } from './origin.js';
import { logFailure } from './run-changes.js';
import { OF_ITS_RECORD } from '../../system/scope-marks.js';

/** How many runs may follow from one write, each caused by the one before. */
export const DEEPEST_CHAIN = 16;
export const CHAIN_TOO_DEEP = `It was not started, since it would make a chain of more than ${DEEPEST_CHAIN} runs that each caused the next.`;

export type NewRun = Pick<RunRow, 'handler' | 'payload'> &
  Partial<Pick<RunRow, 'object' | 'recordId' | 'eventKey' | 'error'>> & {
    /** Whether it waits for the earlier runs of its handler for its record. */
    readonly isOrdered?: boolean;
    /** Whether it is for the delete of its record. */
    readonly isForDelete?: boolean;
  };

/** The row of a new run. One that has an error, or ends too long a chain, is stored as failed. */
export function toRunRow(run: NewRun, cause: Cause | undefined, now: Date, origin?: Origin): RunRow {
  const depth = (cause?.depth ?? 0) + 1;
  const error = run.error ?? (depth > DEEPEST_CHAIN ? CHAIN_TOO_DEEP : null);
  return {
    id: newId(),
    handler: run.handler,
    status: error === null ? 'queued' : 'failed',
    dueMs: null,
    attempt: 0,
    startedMs: null,
    tries: null,
    lease: null,
    object: run.object ?? null,
    recordId: run.recordId ?? null,
    orderKey: run.isOrdered && error === null ? (run.recordId ?? null) : null,
    turn: null,
    deletedId: null,
    tableSchema: null,
    scopeMarks: null,
    eventKey: run.eventKey ?? null,
    givenKey: null,
    parentId: cause?.runId ?? null,
    depth,
    payload: { ...run.payload, ...origin },
    steps: null,
    result: null,
    error,
    continuation: null,
    isSlow: null,
    createdMs: now.getTime(),
    finishedMs: error === null ? null : now.getTime(),
  };
}

/** Another tenant may come to use a deleted record's key, so the run for that delete does not keep it. */
function tieToRecord(row: RunRow, { isForDelete }: NewRun): RunRow {
  return isForDelete
    ? { ...row, recordId: null, deletedId: row.recordId }
    : { ...row, scopeMarks: OF_ITS_RECORD };
}

/** Adds runs in the transaction that causes them, and announces them once it has committed. */
export class RunQueue {
  constructor(
    private readonly table: RunTable,
    private readonly announcer: Announcer,
    private readonly logger: Required<Logger>,
    private readonly hasScope: boolean,
  ) {}

  /** The rows for a write to commit with itself. */
  *append({ table, ctx, hookContext }: ExtensionCall, runs: readonly NewRun[]): Steps<Append | undefined> {
    if (runs.length === 0) return undefined;
    const origin = toOrigin(ctx.actor, ctx.firing?.transition);
    const rows = runs.map((run) => {
      const row = toRunRow(run, ctx.cause, hookContext.now, origin);
      return this.hasScope ? tieToRecord(row, run) : row;
    });
    const failed = rows.find(({ error }) => error !== null);
    const announce = this.announcer.prepare(rows);
    const onCommit = (): void => {
      if (failed) logFailure(this.logger, failed, failed.error!);
      announce();
    };
    const append = yield* this.table.append(table, rows);
    return { ...append, onCommit };
  }

  /** Adds a run, unless its handler has one with that event key. */
  async addOnce(unit: UnitOfWork, run: RunRow): Promise<void> {
    await this.table.addOnce(unit, [run]);
    unit.afterCommit(this.announcer.prepare([run]));
  }
}
