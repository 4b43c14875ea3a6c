// A record that waits has no row among the runs: a sweep finds it in its own table. It gets one only where later
// sweeps must pass over it: `blocked` if the timer's transition was refused, and `fired` if that left it still due.
import { createHash } from 'node:crypto';
import type { ObjectRead } from '../../pipeline/object-read.js';
import type { Key } from '../../schema/row.js';
import type { RunRow } from '../../system/run-row.js';
import type { RunChange, RunTable, TimerRow } from '../../system/runs.js';
import { readTableSchema } from '../../system/table-schema.js';
import { toRunRow } from '../runs/queue.js';
import { OF_ITS_RECORD } from '../../system/scope-marks.js';

/** One record's wait. Any change of the record gives it another version, and so the timer another try. */
export interface Wait {
  readonly id: Key;
  readonly version: number;
}

/** One record's deadline, for which a timer fires once. */
export interface RecordDeadline {
  readonly id: Key;
  readonly dueMs: number;
}

export interface RefusedWait {
  readonly wait: Wait;
  readonly change: RunChange;
}

export const describeWait = ({ id, version }: Wait): string => `${version} ${id}`;
export const describeDeadline = ({ id, dueMs }: RecordDeadline): string => `at ${dueMs} ${id}`;

export const toWait = ({ payload }: Pick<RunRow, 'payload'>): Wait => payload as unknown as Wait;
export const toDeadline = ({ payload }: Pick<RunRow, 'payload'>): RecordDeadline =>
  payload as unknown as RecordDeadline;

/** One timer's rows. */
export class TimerRows {
  constructor(
    private readonly runs: RunTable,
    private readonly handler: string,
  ) {}

  list({ unit, table }: ObjectRead, status: 'blocked' | 'fired', id?: Key): Promise<TimerRow[]> {
    return this.runs.listTimerRows(unit, table, { status, handler: this.handler, recordId: id?.toString() });
  }

  /** Makes pending continuations of waits that have been refused. From then on they are tried as any of those is. */
  async block(call: ObjectRead, refused: readonly RefusedWait[]): Promise<void> {
    const { unit, table } = call;
    const schema = await unit.run(readTableSchema(table));
    const rows = refused.map(({ wait, change }): RunRow => {
      const row = this.toRow(call, wait, `${schema}\0${describeWait(wait)}`);
      return { ...row, ...change, status: 'blocked' };
    });
    await this.runs.addOnce(unit, rows, table);
    for (const dueIn of new Set(refused.map(({ change }) => change.dueIn))) {
      const ids = rows.filter((_, i) => refused[i]!.change.dueIn === dueIn).map(({ id }) => id);
      await this.runs.change(unit, ids, { status: 'blocked', dueIn });
    }
  }

  /** Gives false if the timer has fired for this deadline already. */
  async markFired(call: ObjectRead, deadline: RecordDeadline): Promise<boolean> {
    const { unit, table } = call;
    const schema = await unit.run(readTableSchema(table));
    const row = this.toRow(call, deadline, `${schema}\0${describeDeadline(deadline)}`);
    await this.runs.addOnce(unit, [{ ...row, status: 'fired' }], table);
    return (await this.runs.find(unit, row.id, 'none')) !== undefined;
  }

  /** The event key makes one row of what several workers meet at once. */
  private toRow(
    { core, registered, hookContext }: ObjectRead,
    payload: Wait | RecordDeadline,
    identity: string,
  ): RunRow {
    const run = {
      handler: this.handler,
      object: registered.name,
      recordId: String(payload.id),
      eventKey: createHash('sha256').update(identity).digest('hex'),
      payload: { ...payload },
    };
    return { ...toRunRow(run, undefined, hookContext.now), scopeMarks: core.scopes ? OF_ITS_RECORD : null };
  }
}
