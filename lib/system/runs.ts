import type { Row } from '../schema/row.js';
import { Insert, type Append } from '../tables/append.js';
import type { Dialect } from '../db/dialects/dialect.js';
import { anyOf, having, OwnTable } from './own-table.js';
import { allOf, type Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import type { Lock, Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

export type RunStatus = 'queued' | 'running' | 'succeeded' | 'failed' | 'cancelled';

/** A finished step of a run. */
export interface StepRecord {
  key: string;
  type: string;
  result?: unknown;
  branch?: string;
  terminate?: 'success' | 'failure';
}

export interface RunRow {
  id: string;
  /** `effect NAME` or `workflow KEY`. */
  handler: string;
  status: RunStatus;
  /** Queued: when it may start. Running: when its lease ends. Finished: when to try its continuation, if one is pending. */
  dueMs: number | null;
  /** The tries of its present step. */
  attempt: number;
  /** Names the claim. Only its holder's result counts. */
  lease: string | null;
  object: string | null;
  recordId: string | null;
  eventKey: string | null;
  parentId: string | null;
  depth: number;
  payload: Row;
  steps: StepRecord[] | null;
  result: unknown;
  error: string | null;
  continuation: {
    state: 'pending' | 'applied' | 'superseded';
    transition: string;
    tries: number;
    error?: string;
  } | null;
  createdMs: number;
  finishedMs: number | null;
}

export const RUNS = new OwnTable<RunRow>('writegate_runs', {
  ...{ id: 'name', handler: 'name', status: 'name', dueMs: 'bigint', attempt: 'integer', lease: 'text' },
  ...{
    object: 'name',
    recordId: 'name',
    eventKey: 'name',
    parentId: 'text',
    depth: 'integer',
    payload: 'json',
  },
  ...{
    steps: 'json',
    result: 'json',
    error: 'text',
    continuation: 'json',
    createdMs: 'bigint',
    finishedMs: 'bigint',
  },
} as const);

export const RUNS_CHANNEL = 'writegate_runs';

/** Changes to a run. `dueIn` is a wait from the present, and null is never. */
export type RunChange = Partial<Omit<RunRow, 'id' | 'dueMs'>> & { dueIn?: number | null };

/** The table of runs. Leases go by the database's clock, and so do waits, unless the engine has a clock of its own. */
export class RunTable {
  private readonly insert: Insert;
  private readonly insertOnce: Insert;
  /** The present, given one parameter: the engine's own time, or null. */
  private readonly present: string;

  constructor(
    private readonly dialect: Dialect,
    private readonly ownTime: () => number | null,
  ) {
    this.present = `coalesce(?, ${dialect.nowMs})`;
    // PostgreSQL sends a notice when its transaction commits, and only then.
    const notice = dialect.notify ? ` + (select 0 from ${dialect.notify(RUNS_CHANNEL)})` : '';
    const columns = RUNS.columnNames;
    const terms = { due_ms: `nullif(${this.present}, -1)${notice}` };
    this.insert = new Insert(RUNS.name, columns, '', terms);
    this.insertOnce = new Insert(RUNS.name, columns, dialect.orIgnore('id'), terms);
  }

  /** New runs, for a write to commit with itself. A queued one is due at once. */
  append(runs: readonly RunRow[]): Append {
    const params = RUNS.params(
      runs.map((run) => ({ ...run, dueMs: run.status === 'queued' ? this.ownTime() : -1 })),
    );
    return { insert: this.insert, rows: runs.length, params };
  }

  /** Adds a run, unless its handler has one with that event key. */
  addOnce(unit: UnitOfWork, run: RunRow): Promise<void> {
    return this.insertOnce.run(unit, this.append([run]).params);
  }

  async find(unit: UnitOfWork, id: string, lock: Lock): Promise<RunRow | undefined> {
    return (await RUNS.select(unit, `where id = ?${unit.lock(lock)}`, [id]))[0];
  }

  /** The newest runs that match. */
  list(
    unit: UnitOfWork,
    filter: Partial<RunRow>,
    { kind, handlers, before, limit }: { kind?: string; handlers?: string[]; before?: string; limit: number },
  ): Promise<RunRow[]> {
    const ofKind = kind === undefined ? undefined : { sql: 'handler like ?', params: [`${kind} %`] };
    const { sql, params } = allOf([
      having(filter),
      ofKind,
      handlers && anyOf(unit, 'handler', handlers),
      before === undefined ? undefined : { sql: 'id < ?', params: [before] },
    ]);
    return RUNS.select(unit, `where ${sql} order by id desc limit ?`, [...params, limit]);
  }

  /** Runs in one status whose time has come, longest overdue first. */
  due(
    unit: UnitOfWork,
    status: RunStatus,
    handlers: readonly string[],
    limit: number,
    lock: Lock = 'none',
  ): Promise<RunRow[]> {
    const { sql, params } = this.isDue(unit, status, handlers);
    return RUNS.select(unit, `where ${sql} order by due_ms, id limit ${limit}${unit.lock(lock)}`, params);
  }

  /** Takes queued runs for one worker, passing over those that another is taking. */
  async claim(
    unit: UnitOfWork,
    handlers: readonly string[],
    limit: number,
    lease: string,
    leaseMs: number,
    id?: string,
  ): Promise<RunRow[]> {
    const { sql, params } = allOf([
      this.isDue(unit, 'queued', handlers),
      id === undefined ? undefined : having({ id }),
    ]);
    const choose = (most: string): string =>
      `select id from ${RUNS.name} where ${sql} order by due_ms, id limit ${most}${this.dialect.locks.skip}`;
    const take = `update ${RUNS.name} set status = 'running', attempt = attempt + 1, lease = ?, due_ms = ${this.dialect.nowMs} + ?`;
    if (this.dialect.supportsReturning && this.dialect.supportsArrays) {
      // The limit is a subquery to hide it from the planner, for the reason that `isDue` gives.
      const chosen = choose('(select cast(? as integer))');
      const { rows } = await unit.runFinal(
        `${take} where id = any(array(${chosen})) returning ${RUNS.columns}`,
        [lease, leaseMs, ...params, limit],
      );
      return rows.map((row) => RUNS.read(row));
    }
    const ids = (await unit.query(choose('?'), [...params, limit])).rows.flat();
    if (ids.length === 0) return [];
    const those = anyOf(unit, 'id', ids);
    await unit.query(`${take} where ${those.sql}`, [lease, leaseMs, ...those.params]);
    return RUNS.select(unit, `where ${those.sql} order by id${unit.lock('update')}`, those.params);
  }

  /** Changes runs. With `lease`, only those that are still running under it. Gives their number. */
  async change(
    unit: UnitOfWork,
    ids: readonly string[],
    { dueIn, ...rest }: RunChange,
    lease?: string,
    isLast = false,
  ): Promise<number> {
    const { sql, params } = allOf([
      anyOf(unit, 'id', ids),
      lease === undefined ? undefined : having({ lease }),
    ]);
    const set = RUNS.assignments(rest);
    const due = dueIn === undefined ? [] : [`due_ms = ${this.present} + ?`];
    const dueParams =
      dueIn === undefined
        ? []
        : [rest.status === 'running' ? null : this.ownTime(), dueIn === null ? null : Math.round(dueIn)];
    const statement = `update ${RUNS.name} set ${[set.sql, ...due].join(', ')} where ${sql}`;
    const all = [...set.params, ...dueParams, ...params];
    return (await (isLast ? unit.runFinal(statement, all) : unit.query(statement, all))).count;
  }

  /** Takes the runs of some records away from them. They still run. */
  *detach({ object }: Table, recordIds: readonly string[]): Steps<void> {
    yield {
      sql: `update ${RUNS.name} set record_id = null where ${this.dialect.among('record_id')} and object = ?`,
      params: [this.dialect.list(recordIds), object.name],
    };
  }

  /** Deletes up to `limit` runs that finished before an instant and have no continuation pending. */
  async prune(unit: UnitOfWork, beforeMs: number, limit: number): Promise<number> {
    const ids = await unit.rows(
      `select id from ${RUNS.name} where status in ('succeeded', 'failed', 'cancelled') and due_ms is null and finished_ms < ? limit ${limit}`,
      [beforeMs],
    );
    return ids.length === 0
      ? 0
      : RUNS.remove(unit, allOf([anyOf(unit, 'id', ids.flat()), { sql: 'due_ms is null', params: [] }]));
  }

  private isDue(unit: UnitOfWork, status: RunStatus, handlers: readonly string[]): Condition {
    // PostgreSQL would guess that few runs pass `= any`, or that the limit takes them all, and then sort the whole
    // backlog for each claim: 4 ms among 10,000. What it cannot see into, it reads from the index in order.
    const known = this.dialect.supportsArrays
      ? { sql: 'array_position(?::text[], handler) is not null', params: [handlers] }
      : anyOf(unit, 'handler', handlers);
    return {
      sql: `status = '${status}' and due_ms <= ${this.present} and ${known.sql}`,
      params: [status === 'running' ? null : this.ownTime(), ...known.params],
    };
  }
}
