import { detached } from '../../db/ambient.js';
import type { Cause } from '../../db/context.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { newId } from '../../pipeline/ids.js';
import { messageOf } from '../../schema/errors.js';
import { RunTable, type RunChange, type RunRow } from '../../system/runs.js';
import type { Append } from '../../tables/append.js';
import type { RunContext } from './definition.js';
import type { Continuer, Runner } from './runner.js';

/** A run that is queued, for another system to schedule. */
export interface Dispatch {
  readonly id: string;
  /** How many tries it has had. With the id, it names this turn. */
  readonly attempt: number;
  readonly delayMs: number;
}

/** Hands committed runs to another queue, whose workers call `worker.process(id)`. */
export interface Dispatcher {
  dispatch(runs: readonly Dispatch[]): PromiseLike<unknown>;
}

/** How many runs may follow from one write, each caused by the one before. */
export const DEEPEST_CHAIN = 16;
export const CHAIN_TOO_DEEP = `It was not started, since it would make a chain of more than ${DEEPEST_CHAIN} runs that each caused the next.`;

export type NewRun = Pick<RunRow, 'handler' | 'payload'> &
  Partial<Pick<RunRow, 'object' | 'recordId' | 'eventKey' | 'error'>>;

/** One engine's runs: what can run them, and who must hear of new ones. */
export class RunQueue {
  readonly table: RunTable;
  readonly runners = new Map<string, Runner>();
  /** Work that each sweep does besides its own. Each gives how much it did. */
  readonly sweepTasks: (() => Promise<number>)[] = [];
  /** The workers of this process. */
  readonly wakers = new Set<(delayMs: number) => void>();
  continuer: Continuer | undefined;

  constructor(
    readonly core: EngineCore,
    /** What handlers get, whatever their run. */
    readonly shared: () => Omit<RunContext, 'signal' | 'idempotencyKey' | 'attempt'>,
    readonly dispatcher: Dispatcher | undefined,
    hasOwnClock: boolean,
  ) {
    this.table = new RunTable(core.database.dialect, () => (hasOwnClock ? core.now().getTime() : null));
  }

  /** The handlers that this process can run. */
  get handlers(): string[] {
    return [...this.runners].filter(([, { isReady }]) => !isReady || isReady()).map(([handler]) => handler);
  }

  /** A new run. One that has an error, or ends too long a chain, is stored as failed. */
  draft(run: NewRun, cause: Cause | undefined, now: Date): RunRow {
    const depth = (cause?.depth ?? 0) + 1;
    const error = run.error ?? (depth > DEEPEST_CHAIN ? CHAIN_TOO_DEEP : null);
    return {
      id: newId(),
      handler: run.handler,
      status: error === null ? 'queued' : 'failed',
      dueMs: null,
      attempt: 0,
      lease: null,
      object: run.object ?? null,
      recordId: run.recordId ?? null,
      eventKey: run.eventKey ?? null,
      parentId: cause?.runId ?? null,
      depth,
      payload: run.payload,
      steps: null,
      result: null,
      error,
      continuation: null,
      createdMs: now.getTime(),
      finishedMs: error === null ? null : now.getTime(),
    };
  }

  /** The outcome of a try, with the time at which it finished the run, unless it queues another try. */
  stamped(change: RunChange): RunChange {
    return { ...change, finishedMs: change.status === 'queued' ? null : this.core.now().getTime() };
  }

  /** Runs for a write to commit with itself. */
  append(runs: readonly RunRow[]): Append | undefined {
    if (runs.length === 0) return undefined;
    const failed = runs.find(({ error }) => error !== null);
    const announce = this.announcement(runs, 0);
    const onCommit = (): void => {
      if (failed) this.logFailure(failed, failed.error!);
      announce();
    };
    return { ...this.table.append(runs), onCommit };
  }

  /** Tells the workers of queued runs, once the unit's transaction has committed. */
  announce(unit: UnitOfWork, runs: readonly Pick<RunRow, 'id' | 'attempt'>[], delayMs = 0): void {
    unit.afterCommit(this.announcement(runs, delayMs));
  }

  private announcement(runs: readonly Pick<RunRow, 'id' | 'attempt'>[], delayMs: number): () => void {
    const turns = this.dispatcher ? runs.map(({ id, attempt }) => ({ id, attempt, delayMs })) : [];
    return () =>
      detached(() => {
        for (const wake of this.wakers) wake(delayMs);
        void this.dispatch(turns);
      });
  }

  async dispatch(turns: readonly Dispatch[]): Promise<void> {
    try {
      if (turns.length > 0) await this.dispatcher!.dispatch(turns);
    } catch (error) {
      this.core.logger.error(`Runs could not be dispatched, and wait for a sweep: ${messageOf(error)}`, {
        error,
      });
    }
  }

  logFailure({ id, handler }: RunRow, reason: string, error?: unknown): void {
    this.core.logger.error(`The ${handler} failed (run ${id}): ${reason}`, { runId: id, error });
  }
}
