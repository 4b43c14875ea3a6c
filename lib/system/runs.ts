import type { Dialect } from '../db/dialects/dialect.js';
import type { Lock, Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Row } from '../schema/row.js';
import { Insert, type Append } from '../tables/append.js';
import { allOf, type Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { DueRuns } from './due-runs.js';
import { anyOf, having } from './own-table.js';
import { RunClock } from './run-clock.js';
import { RunLines } from './run-lines.js';
import { RUNS, type RowStatus, type RunRow, type RunStatus } from './run-row.js';
import { inTableSchema, readTableSchema } from './table-schema.js';

export const RUNS_CHANNEL = 'writegate_runs';

/** An insert's `due_ms` for a run that is never due, since null there means the database's present. */
const NEVER = -1;

/**
 * Up to this many new runs each work out their table's schema in the insert, which spares a round trip. For
 * more it is read first, since planning that for each row took an insert of 100 records from 12 ms to 21.
 */
const MOST_FINDING_OWN_SCHEMA = 4;

/** Changes to a run. `dueIn` is a wait from the present, and null is never. */
export type RunChange = Partial<Omit<RunRow, 'id'>> & { dueIn?: number | null };

export interface ChangeOptions {
  /** Changes only the runs that are still running under this lease. */
  readonly lease?: string;
  /** Set where this is the unit's last statement, which may spare it a transaction. */
  readonly isFinal?: boolean;
  /** Leaves alone the runs that have a turn to pass on. */
  readonly unlessAwaited?: boolean;
  /** Each run's own tries, in the order of the ids. */
  readonly tries?: readonly RunRow['tries'][];
}

export interface RunQuery {
  readonly status?: RunStatus;
  readonly object?: string;
  readonly recordId?: string;
  /** Leaves out the runs of the namesakes that these tables have in other schemas. */
  readonly tables?: readonly Table[];
  readonly eventKey?: string;
  /** The first word of the handler. */
  readonly kind?: string;
  readonly handlers?: readonly string[];
  readonly before?: string;
  readonly also?: Condition;
  readonly limit: number;
}

export type TimerRow = Pick<RunRow, 'id' | 'recordId' | 'payload'>;

/** The table of runs. */
export class RunTable {
  readonly lines: RunLines;
  readonly due: DueRuns;
  private readonly clock: RunClock;

  constructor(
    private readonly dialect: Dialect,
    ownTime: () => number | null,
  ) {
    this.clock = new RunClock(dialect, ownTime);
    this.lines = new RunLines(dialect, this.clock);
    this.due = new DueRuns(dialect, this.clock, this.lines);
  }

  /** New runs, for a write to commit with itself. A queued one is due at once. */
  *append(table: Table, runs: readonly RunRow[]): Steps<Append> {
    if (runs.length <= MOST_FINDING_OWN_SCHEMA) {
      const insert = table.cached('runs', () => this.buildInsert(table.schemaSql, ''));
      return { insert, rows: runs.length, params: this.toParams(runs) };
    }
    const tableSchema = yield* readTableSchema(table);
    const insert = table.cached('many runs', () => this.buildInsert(undefined, ''));
    return { insert, rows: runs.length, params: this.toParams(runs, tableSchema) };
  }

  /** Adds each run unless its handler has one with that event key. `table` is that of their records, if they have any. */
  async addOnce(unit: UnitOfWork, runs: readonly RunRow[], table?: Table): Promise<void> {
    const { dialect } = this;
    const schemaSql = table ? table.schemaSql : dialect.searchPaths?.firstSchema;
    await unit.run(this.buildInsert(schemaSql, dialect.orIgnore('id')).run(unit, this.toParams(runs)));
  }

  /** `id` may be a caller's, so one that no run could have is not sent to the database. */
  async find(unit: UnitOfWork, id: unknown, lock: Lock, also?: Condition): Promise<RunRow | undefined> {
    if (typeof id !== 'string' || !/^[\w-]+$/.test(id)) return undefined;
    const { sql, params } = allOf([having({ id }), also]);
    const [run] = await RUNS.select(unit, `where ${sql}${unit.lock(lock)}`, params);
    return run;
  }

  /** The newest runs that match. */
  list(unit: UnitOfWork, query: RunQuery): Promise<RunRow[]> {
    const { status, object, recordId, tables = [], eventKey, kind, handlers, before, also, limit } = query;
    const conditions = [
      having({ status, object, recordId, eventKey }),
      { sql: "status not in ('blocked', 'fired')", params: [] },
      also,
    ];
    for (const table of tables) {
      conditions.push({ sql: `object <> ? or ${inTableSchema(table)}`, params: [table.object.name] });
    }
    if (kind !== undefined) conditions.push({ sql: 'handler like ?', params: [`${kind} %`] });
    if (handlers !== undefined) conditions.push(anyOf(unit, 'handler', handlers));
    if (before !== undefined) conditions.push({ sql: 'id < ?', params: [before] });
    const { sql, params } = allOf(conditions);
    return RUNS.select(unit, `where ${sql} order by id desc limit ?`, [...params, limit]);
  }

  /** A timer's rows in one status, for all the records of a table or for one. */
  async listTimerRows(
    unit: UnitOfWork,
    table: Table,
    filter: { status: RowStatus; handler: string; recordId: string | undefined },
  ): Promise<TimerRow[]> {
    const where = having(filter);
    const sql = `select id, record_id, payload from ${RUNS.name} where ${where.sql} and ${inTableSchema(table)}`;
    const { rows } = await unit.query(sql, where.params);
    return (rows as [string, string | null, string][]).map(([id, recordId, payload]) => ({
      id,
      recordId,
      payload: JSON.parse(payload) as Row,
    }));
  }

  /** Changes runs, and gives their number. */
  async change(
    unit: UnitOfWork,
    ids: readonly string[],
    change: RunChange,
    { lease, isFinal, unlessAwaited, tries }: ChangeOptions = {},
  ): Promise<number> {
    const set = this.toAssignments(change);
    const own = tries && RUNS.assignEach('tries', 'id', ids, tries);
    const where = allOf([
      anyOf(unit, 'id', ids),
      lease === undefined ? undefined : having({ lease }),
      unlessAwaited ? { sql: 'turn is null', params: [] } : undefined,
    ]);
    const sql = `update ${RUNS.name} set ${set.sql}${own ? `, ${own.sql}` : ''} where ${where.sql}`;
    const params = [...set.params, ...(own?.params ?? []), ...where.params];
    const { count } = await (isFinal ? unit.runFinal(sql, params) : unit.query(sql, params));
    return count;
  }

  /** Locks and gives those of some runs that have been cancelled and are still in their lines. */
  async lockCancelled(unit: UnitOfWork, ids: readonly string[]): Promise<string[]> {
    const { sql, params } = anyOf(unit, 'id', ids);
    const rows = await unit.rows(
      `select id from ${RUNS.name} where ${sql} and status = 'cancelled' and due_ms is not null${unit.lock('update')}`,
      params,
    );
    return rows.flat() as string[];
  }

  /** Takes the runs of some records away from them. They still run. A blocked timer's event key is freed too. */
  *detach(table: Table, recordIds: readonly string[]): Steps<void> {
    yield {
      sql: `update ${RUNS.name} set deleted_id = record_id, record_id = null, event_key = null
        where ${this.dialect.among('record_id')} and object = ? and ${inTableSchema(table)}`,
      params: [this.dialect.list(recordIds), table.object.name],
    };
  }

  async remove(unit: UnitOfWork, ids: readonly string[]): Promise<void> {
    await RUNS.remove(unit, anyOf(unit, 'id', ids));
  }

  /**
   * Deletes the rows of blocked timers that no worker has tried since an instant, as when a timer is no longer
   * declared. Nothing is lost if it still is, since a sweep finds the record again.
   */
  async pruneBlocked(unit: UnitOfWork, beforeMs: number): Promise<void> {
    await RUNS.remove(unit, { sql: "status = 'blocked' and due_ms < ?", params: [beforeMs] });
  }

  /** Deletes up to `limit` runs that finished before an instant and have no continuation pending. */
  async prune(unit: UnitOfWork, beforeMs: number, limit: number): Promise<number> {
    const isFinished = `status in ('succeeded', 'failed', 'cancelled') and due_ms is null`;
    const rows = await unit.rows(
      `select id from ${RUNS.name} where ${isFinished} and finished_ms < ? limit ${limit}`,
      [beforeMs],
    );
    if (rows.length === 0) return 0;
    // One of them may have been retried since it was chosen.
    const stillFinished = { sql: 'due_ms is null', params: [] };
    return RUNS.remove(unit, allOf([anyOf(unit, 'id', rows.flat()), stillFinished]));
  }

  private buildInsert(schemaSql: string | undefined, tail: string): Insert {
    const { notify } = this.dialect;
    // The notice is a part of the insert, to spare a round trip. It is sent only if the transaction commits.
    const notice = notify ? ` + (select 0 from ${notify(RUNS_CHANNEL)})` : '';
    const terms: Record<string, string> = { due_ms: `nullif(${this.clock.sql}, ${NEVER})${notice}` };
    if (schemaSql !== undefined) terms.table_schema = `coalesce(?, ${schemaSql})`;
    return new Insert(RUNS.name, RUNS.columnNames, { tail, terms });
  }

  private toParams(runs: readonly RunRow[], tableSchema: string | null = null): unknown[] {
    const now = this.clock.param();
    return RUNS.params(
      runs.map((run) => ({ ...run, tableSchema, dueMs: run.status === 'queued' ? now : NEVER })),
    );
  }

  private toAssignments({ dueIn, ...values }: RunChange): Condition {
    const set = RUNS.assignments(values);
    if (dueIn === undefined) return set;
    return {
      sql: `${set.sql}, due_ms = ${this.clock.sql} + ?`,
      params: [...set.params, this.clock.param(values.status), dueIn === null ? null : Math.round(dueIn)],
    };
  }
}
