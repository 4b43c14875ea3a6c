import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../schema/errors.js';
import type { RunChange, RunRow } from '../../system/runs.js';
import type { RunQueue } from './queue.js';

interface Waiting {
  readonly run: RunRow;
  readonly change: RunChange;
  readonly stored: (outcome: Promise<void>) => void;
}

/** Stores the outcomes of runs. Those that come while one write is under way go together in the next. */
export class Outcomes {
  private readonly waiting: Waiting[] = [];
  private busy = false;

  constructor(
    private readonly queue: RunQueue,
    private readonly patienceMs: number,
  ) {}

  store(run: RunRow, change: RunChange): Promise<void> {
    if (!this.busy) setImmediate(() => void this.flush());
    this.busy = true;
    return new Promise((stored) => this.waiting.push({ run, change, stored }));
  }

  private async flush(): Promise<void> {
    while (this.waiting.length > 0) {
      const batch = this.waiting.splice(0);
      const outcome = this.persistently(batch);
      for (const { stored } of batch) stored(outcome);
      await outcome.catch(() => undefined);
    }
    this.busy = false;
  }

  /** An outcome that is lost means work done twice, so a short outage is waited out. */
  private async persistently(batch: readonly Waiting[]): Promise<void> {
    for (let waited = 0, wait = 50; ; waited += wait, wait = Math.min(2 * wait, 1000)) {
      try {
        return await this.write(batch);
      } catch (error) {
        if (
          waited >= this.patienceMs ||
          !(hasCode(error, 'DATABASE_UNAVAILABLE') || hasCode(error, 'CONFLICT'))
        )
          throw error;
        await sleep(wait);
      }
    }
  }

  private write(batch: readonly Waiting[]): Promise<void> {
    const { core, table } = this.queue;
    const alike = new Map<string, Waiting[]>();
    for (const one of batch) {
      const key = `${one.run.lease} ${JSON.stringify(one.change)}`;
      if (!alike.get(key)?.push(one)) alike.set(key, [one]);
    }
    return core.writeOwn(async (unit) => {
      for (const group of alike.values()) {
        const { run, change } = group[0]!;
        const runs = group.map((one) => one.run);
        await table.change(
          unit,
          runs.map(({ id }) => id),
          this.queue.stamped(change),
          run.lease ?? '',
          alike.size === 1,
        );
        if (change.status === 'queued') this.queue.announce(unit, runs, change.dueIn!);
      }
    });
  }
}
