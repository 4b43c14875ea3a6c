// When a record's wait for a timer is over, and which records that is true of.
import type { ObjectRead } from '../../pipeline/object-read.js';
import { within } from '../../pipeline/row-scope.js';
import type { CompiledObject } from '../../rules/compile.js';
import type { Row } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import { allOf, among, type Condition } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';
import { isWait, type Timer } from './definition.js';
import type { CompiledLifecycle } from './lifecycle.js';

const DAY_MS = 86_400_000;

/** A timer is due some time after what one field says: the record's own deadline, or when it entered its state. */
export class Schedule {
  /** Whether its transition can leave a record due. A wait starts anew, but a deadline that has passed stays so. */
  readonly mayStayDue: boolean;
  private readonly field: string;
  private readonly isDate: boolean;
  private readonly delayMs: number;

  /** It is made anew for each use, since `after` is the user's code. It throws if that gives no usable wait. */
  constructor(
    readonly lifecycle: CompiledLifecycle,
    private readonly timer: Timer,
    { fields }: CompiledObject,
  ) {
    const targets = [lifecycle.transitions.get(timer.transition)!.to].flat();
    this.mayStayDue = timer.at !== undefined && targets.some((state) => timer.when.includes(state));
    this.field = timer.at ?? lifecycle.columns.changedAt;
    this.isDate = fields.get(this.field)!.kind === 'date';
    // A date has passed once its day is over.
    this.delayMs = this.isDate ? DAY_MS : 0;
    if (timer.after) this.delayMs = timer.after(lifecycle.definition.parameters ?? {});
    if (!isWait(this.delayMs))
      throw new Error(`Its after must give milliseconds, not ${show(this.delayMs)}.`);
  }

  /** When a record that is in one of the timer's states is due. Undefined if it is not armed, or has no deadline. */
  findDueMs(record: Row): number | undefined {
    if (record[this.lifecycle.columns.changedAt] === null) return undefined;
    const dueMs = Date.parse(record[this.field] as string) + this.delayMs;
    return Number.isNaN(dueMs) ? undefined : dueMs;
  }

  /** SQLite compares a time that is stored in an odd form wrongly, so what `whereDue` finds must pass this too. */
  isDue(record: Row, nowMs: number): boolean {
    return (this.findDueMs(record) ?? Infinity) <= nowMs;
  }

  whereDue(table: Table, nowMs: number, states = this.timer.when): Condition {
    const { field: stateField, changedAt } = this.lifecycle.columns;
    const column = table.columns.get(this.field)!;
    const latest = new Date(Math.max(0, nowMs - this.delayMs)).toISOString();
    return allOf([
      among(table, table.columns.get(stateField)!, states),
      {
        sql: `${column.sql} <= ?`,
        params: [table.encode(column, this.isDate ? latest.slice(0, 10) : latest)],
      },
      { sql: `${table.columns.get(changedAt)!.sql} is not null`, params: [] },
    ]);
  }

  /** Reads what a wait needs of the records that are longest overdue: at least `wanted` in each state that has so many. */
  async readOverdue(read: ObjectRead, wanted: number): Promise<{ records: Row[]; isWhole: boolean }> {
    const pages: Row[][] = [];
    for (const state of this.timer.when) pages.push(await this.readOverdueIn(read, state, wanted));
    return { records: pages.flat(), isWhole: pages.every((page) => page.length < wanted) };
  }

  /** The lifecycle's index gives the records of one state in order. */
  private async readOverdueIn(read: ObjectRead, state: string, wanted: number): Promise<Row[]> {
    const { unit, table, compiled, hookContext } = read;
    const { version, changedAt } = this.lifecycle.columns;
    const nowMs = hookContext.now.getTime();
    const reader = table.reader([...new Set([compiled.key, version, changedAt, this.field])]);
    const order = table.columns.get(this.field)!.sql;
    const where = within(read.scope, this.whereDue(table, nowMs, [state]));
    const sql = `select ${reader.sql} from ${table.sql} where ${where.sql} order by ${order} limit ?`;
    for (let limit = wanted; ; limit *= 4) {
      const { rows } = await unit.query(sql, [...where.params, limit]);
      const records = rows.map((row) => reader.read(row)).filter((record) => this.isDue(record, nowMs));
      if (rows.length < limit || records.length >= wanted) return records;
    }
  }
}
