// A record that waits has no row among the runs: a sweep finds it in its own table. Only if the timer's transition
// is refused does it get one, as a pending continuation, and from then on it is tried as any of those is.
import { createHash } from 'node:crypto';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { ObjectRead } from '../../pipeline/object-read.js';
import { findRecord } from '../../pipeline/read.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { SYSTEM_ACTOR } from '../../schema/actor.js';
import { hasCode, messageOf, WritegateError } from '../../schema/errors.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunTable } from '../../system/runs.js';
import { readTableSchema } from '../../system/table-schema.js';
import { afterRefusal, type Continued, type Continuer } from '../runs/continuations.js';
import { toRunRow } from '../runs/queue.js';
import { MOST_PER_SWEEP, type SweptTimer } from '../runs/sweeper.js';
import type { Timer } from './definition.js';
import { move } from './fire.js';
import type { CompiledLifecycle } from './lifecycle.js';
import { findWaits, hasWaited, type Wait } from './waiting.js';

const describeWait = ({ id, version }: Wait): string => `${version} ${id}`;

/** The payload of a blocked timer's row is its wait. */
const toWait = ({ payload }: Pick<RunRow, 'payload'>): Wait => payload as unknown as Wait;

export class LifecycleTimer implements SweptTimer, Continuer {
  readonly handler: string;

  constructor(
    private readonly core: EngineCore,
    private readonly runs: RunTable,
    private readonly lifecycle: CompiledLifecycle,
    private readonly name: string,
    private readonly timer: Timer,
  ) {
    this.handler = `timer ${lifecycle.object}.${lifecycle.columns.field} ${name}`;
  }

  async fireDue(): Promise<number> {
    const { core, lifecycle, timer } = this;
    const ctx = core.contexts.resolve({ actor: SYSTEM_ACTOR });
    let tried = 0;
    for (const state of timer.when) {
      const waits = await core.read(lifecycle.object, ctx, (read) => this.findUntried(read, state));
      for (const wait of waits) {
        await this.endWait(wait, ctx).catch((error: unknown) => this.block(wait, error));
      }
      tried += waits.length;
    }
    return tried;
  }

  /** Tries a blocked wait again. */
  async fire(run: RunRow, _transition: string, ctx: WriteContext): Promise<Continued> {
    return run.recordId === null ? 'superseded' : this.endWait(toWait(run), ctx);
  }

  logBlocked(run: RunRow, error: unknown): void {
    // Someone else holds the record, perhaps another worker for this very timer.
    if (hasCode(error, 'CONFLICT')) return;
    const { definition, object } = this.lifecycle;
    const message = `The timer ${this.name} of ${definition.name} is blocked, and will be tried again: ${messageOf(error)}`;
    this.core.logger.warn(message, { object, id: toWait(run).id, error });
  }

  /** A wait that began at this instant or before is over. */
  private cutoff(): string {
    const waitMs = this.timer.after(this.lifecycle.definition.parameters ?? {});
    return new Date(Math.max(0, this.core.now().getTime() - waitMs)).toISOString();
  }

  /** Blocked waits are the longest ones. They are read past, so that they starve no other. */
  private async findUntried(read: ObjectRead, state: string): Promise<Wait[]> {
    const since = this.cutoff();
    let waits = await findWaits(read, this.lifecycle, state, since, MOST_PER_SWEEP);
    if (waits.length === 0) return [];
    const rows = await this.runs.listBlocked(read.unit, read.table, this.handler);
    if (rows.length > 0 && waits.length === MOST_PER_SWEEP) {
      waits = await findWaits(read, this.lifecycle, state, since, MOST_PER_SWEEP + rows.length);
    }
    const blocked = new Set(rows.map(toWait).map(describeWait));
    return waits.filter((wait) => !blocked.has(describeWait(wait))).slice(0, MOST_PER_SWEEP);
  }

  /** Fires the transition, if the record is still in that wait. It does not queue behind the record's lock. */
  private endWait({ id, version }: Wait, ctx: WriteContext): Promise<Continued> {
    const { core, lifecycle, timer } = this;
    return core.write(lifecycle.object, ctx, async (write) => {
      const isDue = hasWaited(write.table, lifecycle, timer.when, this.cutoff());
      const previous = await findRecord(write, id, 'skip', isDue);
      if (!previous && (await findRecord(write, id, 'none', isDue))) {
        throw new WritegateError('CONFLICT', `${lifecycle.object} ${id} is held by another transaction.`);
      }
      if (!previous || lifecycle.versionOf(previous) !== version) return 'superseded';
      await move(
        write,
        { lifecycle, id, name: timer.transition, input: {}, restartsWait: true },
        { previous },
      );
      return 'applied';
    });
  }

  private async block(wait: Wait, error: unknown): Promise<void> {
    const { core, runs, handler } = this;
    const { object } = this.lifecycle;
    const run = { handler, object, recordId: String(wait.id), payload: { ...wait } };
    const row = toRunRow(run, undefined, core.now());
    const change = afterRefusal({ state: 'pending', transition: this.timer.transition, tries: 0 }, error);
    await core.write(object, core.contexts.resolve(), async ({ unit, table }) => {
      // The event key makes one row of the refusals that several workers meet at once.
      const schema = await unit.run(readTableSchema(table));
      const eventKey = createHash('sha256')
        .update(`${schema}\0${describeWait(wait)}`)
        .digest('hex');
      await runs.addOnce(unit, { ...row, status: 'blocked', eventKey }, table);
      await runs.change(unit, [row.id], change);
    });
    this.logBlocked(row, error);
  }
}
