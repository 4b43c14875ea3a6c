import { setTimeout as sleep } from 'node:timers/promises';
import { NO_CONTEXT } from '../../db/context.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { newId } from '../../pipeline/ids.js';
import { messageOf } from '../../schema/errors.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunTable } from '../../system/runs.js';

/** A run that a worker holds. Its `lease` becomes null once that is known to be lost. */
export interface HeldRun {
  readonly run: RunRow;
  /** Aborts the step that is under way. */
  abort?: (reason: Error) => void;
}

export interface Taken {
  readonly runs: readonly RunRow[];
  /** Whether another claim might find more at once. */
  readonly mayBeMore: boolean;
}

const NOTHING: Taken = { runs: [], mayBeMore: false };

/** A run cannot be held behind one that is locked, as that is for a moment while it is claimed or ended. */
const LOCKED_LINE_WAIT_MS = 5;

/** One worker's hold on its runs. A run whose lease is not renewed is taken over by a sweep. */
export class Leases {
  private readonly held = new Set<HeldRun>();
  private renewal: NodeJS.Timeout | undefined;
  private hasWarned = false;

  constructor(
    private readonly core: EngineCore,
    private readonly table: RunTable,
    private readonly leaseMs: number,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Takes up to `limit` runs that are due or, with `id`, just that one. */
  async claim(handlers: readonly string[], limit: number, id?: string): Promise<Taken> {
    const { core, table, leaseMs } = this;
    if (handlers.length === 0) return NOTHING;
    // A claim takes SQLite's one write lock, so it looks first.
    if (core.database.dialect.hasSingleWriter) {
      const due = await core.readOwn((unit) =>
        table.due.find(unit, { status: 'queued', handlers, limit: 1 }),
      );
      if (due.length === 0) return NOTHING;
    }
    const claim = { handlers, limit, lease: newId(), leaseMs, id };
    const { runs, passedOver } = await core.writeOwn((unit) => table.due.claim(unit, claim));
    if (passedOver === 0) return { runs, mayBeMore: runs.length === limit };
    // The runs are ours by now, so a failure here must not keep them from starting.
    const held = await core.writeOwn((unit) => table.due.holdBack(unit, claim)).catch(this.onError);
    if (!held && runs.length === 0) await sleep(LOCKED_LINE_WAIT_MS);
    return { runs, mayBeMore: held !== undefined };
  }

  /** Renews a claimed run's lease until it is released. */
  hold(run: RunRow): HeldRun {
    const held = { run };
    this.held.add(held);
    this.renewal ??= setInterval(() => void this.renew().catch(this.onError), this.leaseMs / 3);
    return held;
  }

  release(held: HeldRun): void {
    this.held.delete(held);
    if (this.held.size > 0) return;
    clearInterval(this.renewal);
    this.renewal = undefined;
  }

  private async renew(): Promise<void> {
    const { database, logger } = this.core;
    try {
      // The handlers may be holding every connection of the pool.
      await database.outsidePool(NO_CONTEXT, async (unit) => {
        for (const held of [...this.held]) await this.renewOne(unit, held);
      });
    } catch (error) {
      // A server that takes no more connections still serves those that the pool has.
      if (!this.hasWarned) {
        const message = `Leases could not be renewed outside the pool, so they wait for room in it: ${messageOf(error)}`;
        logger.warn(message, { error });
      }
      this.hasWarned = true;
      for (const held of [...this.held])
        await database.write(NO_CONTEXT, (unit) => this.renewOne(unit, held));
    }
  }

  /** A run that has been cancelled or taken over is told to stop. */
  private async renewOne(unit: UnitOfWork, held: HeldRun): Promise<void> {
    const { id, lease } = held.run;
    if (lease === null) return;
    const renewed = await this.table.change(
      unit,
      [id],
      { status: 'running', dueIn: this.leaseMs },
      { lease },
    );
    if (renewed > 0) return;
    held.run.lease = null;
    held.abort?.(new Error('The run was cancelled or taken over.'));
  }
}
