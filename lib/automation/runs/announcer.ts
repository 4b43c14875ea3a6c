import { detached } from '../../db/ambient.js';
import { messageOf } from '../../schema/errors.js';
import type { Logger } from '../../schema/logger.js';
import type { RunRow } from '../../system/run-row.js';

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

type Turn = Pick<RunRow, 'id' | 'attempt'>;
type Listener = (delayMs: number) => void;

/** Tells of runs that have been queued: to the workers of this process, and to the dispatcher if there is one. */
export class Announcer {
  private readonly listeners = new Set<Listener>();

  constructor(
    private readonly dispatcher: Dispatcher | undefined,
    private readonly logger: Required<Logger>,
  ) {}

  get hasDispatcher(): boolean {
    return this.dispatcher !== undefined;
  }

  subscribe(listener: Listener): void {
    this.listeners.add(listener);
  }

  unsubscribe(listener: Listener): void {
    this.listeners.delete(listener);
  }

  /** Gives the function to call once the runs have been committed. It does not keep their payloads in memory. */
  prepare(runs: readonly Turn[], delayMs = 0): () => void {
    const turns = this.dispatcher ? runs.map(({ id, attempt }) => ({ id, attempt, delayMs })) : [];
    return () =>
      detached(() => {
        for (const listener of this.listeners) listener(delayMs);
        void this.dispatch(turns);
      });
  }

  /** It never throws, since the runs are stored, and a later sweep dispatches them again. */
  async dispatch(turns: readonly Dispatch[]): Promise<void> {
    if (turns.length === 0) return;
    try {
      await this.dispatcher?.dispatch(turns);
    } catch (error) {
      this.logger.error(`Runs could not be dispatched, and wait for a sweep: ${messageOf(error)}`, { error });
    }
  }
}
