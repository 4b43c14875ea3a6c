import { setTimeout as sleep } from 'node:timers/promises';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { hasCode } from '../../schema/errors.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunChange } from '../../system/runs.js';
import { waitAfter } from './retry-policy.js';
import type { Group, Settler } from './settle.js';

const DURING_OUTAGE = { backoffMs: 50, maxMs: 1000 };
const MOST_IN_ONE_WRITE = 200;

interface Outcome {
  readonly run: RunRow;
  readonly change: RunChange;
  /** Is given the write that stores it. */
  readonly onWrite: (write: Promise<void>) => void;
}

function groupAlike(outcomes: readonly Outcome[]): Group[] {
  const groups = new Map<string, Group>();
  for (const { run, change } of outcomes) {
    // No run is stored with an empty lease, so one that has lost its own is left as it is.
    const lease = run.lease ?? '';
    const key = `${lease} ${JSON.stringify(change)}`;
    const group = groups.get(key);
    if (group) group.runs.push(run);
    else groups.set(key, { lease, change, runs: [run] });
  }
  return [...groups.values()];
}

/** Stores the outcomes of runs. Those that come while one write is under way go together in the next. */
export class Outcomes {
  private readonly waiting: Outcome[] = [];
  private isFlushing = false;

  constructor(
    private readonly core: EngineCore,
    private readonly settler: Settler,
    private readonly patienceMs: number,
  ) {}

  store(run: RunRow, change: RunChange): Promise<void> {
    if (!this.isFlushing) setImmediate(() => void this.flush());
    this.isFlushing = true;
    return new Promise((resolve) => this.waiting.push({ run, change, onWrite: resolve }));
  }

  /** For a run that has no outcome, since its lease was lost. */
  letGo({ id }: RunRow): Promise<void> {
    return this.core.writeOwn((unit) => this.settler.letGo(unit, [id]));
  }

  private async flush(): Promise<void> {
    while (this.waiting.length > 0) {
      const outcomes = this.waiting.splice(0, MOST_IN_ONE_WRITE);
      const write = this.writeThroughOutage(outcomes);
      for (const { onWrite } of outcomes) onWrite(write);
      await Promise.allSettled([write]);
    }
    this.isFlushing = false;
  }

  /** An outcome that is lost means work done twice, so a short outage is waited out. */
  private async writeThroughOutage(outcomes: readonly Outcome[]): Promise<void> {
    let waitedMs = 0;
    for (let failures = 1; ; failures++) {
      try {
        return await this.write(groupAlike(outcomes));
      } catch (error) {
        const mayPass = hasCode(error, 'DATABASE_UNAVAILABLE') || hasCode(error, 'CONFLICT');
        if (!mayPass || waitedMs >= this.patienceMs) throw error;
      }
      const waitMs = waitAfter(failures, DURING_OUTAGE);
      await sleep(waitMs);
      waitedMs += waitMs;
    }
  }

  private write(groups: readonly Group[]): Promise<void> {
    return this.core.writeOwn((unit) => this.settler.settleGroups(unit, groups));
  }
}
