import type { EngineCore } from '../../pipeline/engine-core.js';
import type { ObjectRead } from '../../pipeline/object-read.js';
import { findRecord } from '../../pipeline/read.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { asState } from '../../rules/machines.js';
import { SYSTEM_ACTOR } from '../../schema/actor.js';
import { hasCode, messageOf, WritegateError } from '../../schema/errors.js';
import type { Key, Row } from '../../schema/row.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunTable } from '../../system/runs.js';
import { afterRefusal, isWorthLogging, type Continued, type Continuer } from '../runs/continuations.js';
import { nameOf } from '../runs/definition.js';
import type { QuietLog } from '../runs/quiet-log.js';
import { MOST_PER_SWEEP, type Sweep, type SweepTask } from '../runs/sweeper.js';
import { OutOfTime, Stopped } from '../runs/time-limits.js';
import type { LifecycleDefinition, Timer } from './definition.js';
import { move } from './fire.js';
import { lifecycleColumns } from './governed-object.js';
import type { CompiledLifecycle } from './lifecycle.js';
import { findOverdue } from './overdue.js';
import { TimerRows, toDeadline, toWait, type RefusedWait, type Wait } from './timer-rows.js';
import { Schedule } from './waiting.js';

/** A timer that is going to fire for a record, unless that changes first. */
export interface PendingTimer<T = string> {
  name: string;
  transition: T;
  /** An ISO time. It is in the past if the timer is blocked, or no worker has come to it. */
  dueAt: string;
}

export function timerHandler(lifecycle: LifecycleDefinition, name: string): string {
  return `timer ${nameOf(lifecycle.object)}.${lifecycleColumns(lifecycle).field} ${name}`;
}

export class LifecycleTimer implements Continuer {
  readonly handler: string;
  private readonly rows: TimerRows;

  constructor(
    private readonly core: EngineCore,
    private readonly runs: RunTable,
    private readonly log: QuietLog,
    readonly lifecycle: CompiledLifecycle,
    private readonly name: string,
    private readonly timer: Timer,
  ) {
    this.handler = timerHandler(lifecycle.definition, name);
    this.rows = new TimerRows(runs, this.handler);
  }

  get task(): SweepTask {
    return { name: this.handler, run: (sweep) => this.fireDue(sweep) };
  }

  /** Fires for the records that are due and have not been refused, and gives how many it tried. */
  private async fireDue(sweep: Sweep): Promise<number> {
    const { core, lifecycle } = this;
    const schedule = this.tryToSchedule();
    if (!schedule) return 0;
    const ctx = core.contexts.resolve({ actor: SYSTEM_ACTOR });
    const { untried, outdated } = await core.read(lifecycle.object, ctx, (read) =>
      findOverdue(read, schedule, this.rows),
    );
    const outdatedIds = outdated.map(({ id }) => id);
    if (outdatedIds.length > 0) await core.writeOwn((unit) => this.runs.remove(unit, outdatedIds));
    await this.endWaits(untried, sweep);
    return untried.length;
  }

  /** Tries a blocked wait again. */
  async fire(run: RunRow, _transition: string, ctx: WriteContext): Promise<Continued> {
    return run.recordId === null ? 'superseded' : this.endWait(toWait(run), ctx);
  }

  logBlocked(run: RunRow, error: unknown): void {
    this.logRefusal(toWait(run), error);
  }

  async findPending(read: ObjectRead, record: Row): Promise<PendingTimer | undefined> {
    const { name, timer } = this;
    if (!timer.when.includes(asState(record[this.lifecycle.columns.field])!)) return undefined;
    const schedule = this.tryToSchedule();
    const dueMs = schedule?.findDueMs(record);
    if (!schedule || dueMs === undefined) return undefined;
    const dueAt = new Date(dueMs);
    // So long a wait stands for never.
    if (Number.isNaN(dueAt.getTime())) return undefined;
    const fired = schedule.mayStayDue
      ? await this.rows.list(read, 'fired', record[read.compiled.key] as Key)
      : [];
    if (fired.some((row) => toDeadline(row).dueMs === dueMs)) return undefined;
    return { name, transition: timer.transition, dueAt: dueAt.toISOString() };
  }

  private schedule(): Schedule {
    return new Schedule(this.lifecycle, this.timer, this.core.registered(this.lifecycle.object).compiled);
  }

  private tryToSchedule(): Schedule | undefined {
    try {
      return this.schedule();
    } catch (error) {
      const message = `The timer ${this.name} of ${this.lifecycle.definition.name} cannot fire: ${messageOf(error)}`;
      this.log.log('error', this.handler, message, { error });
      return undefined;
    }
  }

  /** Refusals are stored together, since a transaction for each would take longer than its try. */
  private async endWaits(waits: readonly Wait[], { limits, signal }: Sweep): Promise<void> {
    const quickTry = { handler: this.handler, isSlow: false, signal };
    const refused: RefusedWait[] = [];
    for (const wait of waits) {
      if (signal.aborted) break;
      try {
        await limits.run(quickTry, () =>
          this.endWait(wait, this.core.contexts.resolve({ actor: SYSTEM_ACTOR })),
        );
      } catch (error) {
        if (error instanceof Stopped) break;
        if (isWorthLogging(error)) this.logRefusal(wait, error);
        const change = afterRefusal({ state: 'pending', transition: this.timer.transition, tries: 0 }, error);
        refused.push({ wait, change });
        if (refused.length === MOST_PER_SWEEP || error instanceof OutOfTime)
          await this.block(refused.splice(0));
      }
    }
    await this.block(refused);
  }

  /** Fires the transition, if the record is still in that wait. It does not queue behind the record's lock. */
  private endWait({ id, version }: Wait, ctx: WriteContext): Promise<Continued> {
    const { core, lifecycle, timer } = this;
    const schedule = this.schedule();
    return core.write(lifecycle.object, ctx, async (write) => {
      const nowMs = write.hookContext.now.getTime();
      const isDue = schedule.whereDue(write.table, nowMs);
      const previous = await findRecord(write, id, 'skip', isDue);
      if (!previous && (await findRecord(write, id, 'none', isDue))) {
        throw new WritegateError('CONFLICT', `${lifecycle.object} ${id} is held by another transaction.`);
      }
      if (!previous || lifecycle.versionOf(previous) !== version || !schedule.isDue(previous, nowMs))
        return 'superseded';
      const deadline = { id, dueMs: schedule.findDueMs(previous)! };
      if (schedule.mayStayDue && !(await this.rows.markFired(write, deadline))) return 'superseded';
      const request = {
        lifecycle,
        id,
        name: timer.transition,
        input: {},
        restartsWait: timer.at === undefined,
      };
      await move(write, request, { previous });
      return 'applied';
    });
  }

  private async block(refused: readonly RefusedWait[]): Promise<void> {
    if (refused.length === 0) return;
    const { core, lifecycle } = this;
    await core.write(lifecycle.object, core.contexts.resolve(), (write) => this.rows.block(write, refused));
  }

  private logRefusal({ id }: Wait, error: unknown): void {
    // Someone else holds the record, perhaps another worker for this very timer.
    if (hasCode(error, 'CONFLICT')) return;
    const { definition, object } = this.lifecycle;
    const message = `The timer ${this.name} of ${definition.name} is blocked, and will be tried again: ${messageOf(error)}`;
    this.log.log('warn', this.handler, message, { object, id, error });
  }
}
