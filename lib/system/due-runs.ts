// Finds and claims the rows of the table of runs whose time has come.
import type { Dialect } from '../db/dialects/dialect.js';
import type { Lock } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { allOf, type Condition } from '../tables/select.js';
import { anyOf, having } from './own-table.js';
import type { RunClock } from './run-clock.js';
import type { RunLines } from './run-lines.js';
import { RUNS, type RowStatus, type RunRow } from './run-row.js';

const MOST_HELD_AT_ONCE = 500;

export interface DueQuery {
  readonly status: RowStatus;
  readonly handlers: readonly string[];
  /** Takes only the pending transitions that have run out of time before, or only the others. */
  readonly isSlow?: boolean;
  readonly limit: number;
}

/** Rows whose pending transitions are tried one after another. */
export interface PendingGroup {
  readonly status: RowStatus;
  readonly handler: string;
  readonly isSlow: boolean;
}

export interface Claim {
  readonly handlers: readonly string[];
  readonly limit: number;
  readonly lease: string;
  readonly leaseMs: number;
  /** Takes no run but this one. */
  readonly id?: string;
}

export interface Claimed {
  readonly runs: RunRow[];
  /** How many runs were due, but behind another in their line. */
  readonly passedOver: number;
}

export class DueRuns {
  constructor(
    private readonly dialect: Dialect,
    private readonly clock: RunClock,
    private readonly lines: RunLines,
  ) {}

  /** Runs in one status whose time has come, longest overdue first. */
  find(
    unit: UnitOfWork,
    { status, handlers, isSlow, limit }: DueQuery,
    lock: Lock = 'none',
  ): Promise<RunRow[]> {
    const { sql, params } = this.isDue(unit, status, handlers);
    const pace = isSlow === undefined ? '' : ` and is_slow is ${isSlow ? 'not null' : 'null'}`;
    return RUNS.select(
      unit,
      `where ${sql}${pace} order by due_ms, id limit ${limit}${unit.lock(lock)}`,
      params,
    );
  }

  /** The groups in which a pending transition is due. */
  async listPending(unit: UnitOfWork, handlers: readonly string[]): Promise<PendingGroup[]> {
    const conditions = (['succeeded', 'failed', 'blocked'] as const).map((status) =>
      this.isDue(unit, status, handlers),
    );
    const { rows } = await unit.query(
      conditions
        .map(({ sql }) => `select status, handler, is_slow from ${RUNS.name} where ${sql}`)
        .join(' union '),
      conditions.flatMap(({ params }) => params),
    );
    return (rows as [RowStatus, string, unknown][]).map(([status, handler, isSlow]) => ({
      status,
      handler,
      isSlow: isSlow !== null,
    }));
  }

  /** Takes queued runs that are the firsts of their lines, passing over those that another worker is taking. */
  async claim(unit: UnitOfWork, claim: Claim): Promise<Claimed> {
    const { dialect } = this;
    const { limit, lease, leaseMs } = claim;
    const wanted = this.isClaimable(unit, claim);
    const choose = (limitSql: string): string =>
      `select id, ${this.lines.firstId} as first_id from ${RUNS.name} run
        where ${wanted.sql} order by due_ms, id limit ${limitSql}${dialect.locks.skip}`;
    const take = `update ${RUNS.name} set status = 'running', attempt = attempt + 1, lease = ?,
      due_ms = ${dialect.nowMs} + ?, started_ms = ${this.clock.sql}, turn = case when turn is not null then 'leading' end`;
    const taking = [lease, leaseMs, this.clock.param()];

    if (dialect.supportsWritableCte && dialect.supportsArrays) {
      // The limit is a subquery to hide it from the planner, for the reason that `isDue` gives.
      const sql = `with chosen as (${choose('(select cast(? as integer))')}),
        taken as (${take} where id = any(array(select id from chosen where id = first_id)) returning ${RUNS.columns})
        select taken.* from chosen left join taken on taken.id = chosen.id`;
      const { rows } = await unit.runFinal(sql, [...wanted.params, limit, ...taking]);
      const runs = rows.filter(([id]) => id !== null).map((row) => RUNS.read(row));
      return { runs, passedOver: rows.length - runs.length };
    }

    const { rows } = await unit.query(choose('?'), [...wanted.params, limit]);
    const ids = rows.filter(([id, firstId]) => id === firstId).map(([id]) => id);
    const passedOver = rows.length - ids.length;
    if (ids.length === 0) return { runs: [], passedOver };
    const chosen = anyOf(unit, 'id', ids);
    await unit.query(`${take} where ${chosen.sql}`, [...taking, ...chosen.params]);
    const runs = await RUNS.select(
      unit,
      `where ${chosen.sql} order by id${unit.lock('update')}`,
      chosen.params,
    );
    return { runs, passedOver };
  }

  /** Puts off the runs that the next claims would have to pass over, and gives their number. */
  async holdBack(unit: UnitOfWork, claim: Pick<Claim, 'handlers' | 'id'>): Promise<number> {
    const { sql, params } = this.isClaimable(unit, claim);
    const { rows } = await unit.query(
      `select id, ${this.lines.firstId} from ${RUNS.name} run where ${sql} order by due_ms, id limit ${MOST_HELD_AT_ONCE}`,
      params,
    );
    const places = (rows as [string, string][]).map(([id, firstId]) => ({ id, firstId }));
    const behind = places.filter(({ id, firstId }) => id !== firstId);
    return behind.length === 0 ? 0 : this.lines.holdBack(unit, behind);
  }

  private isClaimable(unit: UnitOfWork, { handlers, id }: Pick<Claim, 'handlers' | 'id'>): Condition {
    return allOf([this.isDue(unit, 'queued', handlers), id === undefined ? undefined : having({ id })]);
  }

  private isDue(unit: UnitOfWork, status: RowStatus, handlers: readonly string[]): Condition {
    // PostgreSQL would guess that few runs pass `= any`, or that the limit takes them all, and then sort the whole
    // backlog for each claim: 4 ms among 10,000. What it cannot see into, it reads from the index in order.
    const isKnown = this.dialect.supportsArrays
      ? { sql: 'array_position(?::text[], handler) is not null', params: [handlers] }
      : anyOf(unit, 'handler', handlers);
    return {
      sql: `status = '${status}' and due_ms <= ${this.clock.sql} and ${isKnown.sql}`,
      params: [this.clock.param(status), ...isKnown.params],
    };
  }
}
