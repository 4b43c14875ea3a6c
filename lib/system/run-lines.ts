// The unfinished runs of one handler for one record stand in a line, and only the first may be claimed. The database
// numbers runs as they are inserted, under their record's lock, so that number is the order of the writes.
//
// A claim checks this by itself. All else here is to keep claims quick: a run that is found behind another is put
// off, so that no later claim reads it again, and the end of the run before it makes it due.
import type { Dialect } from '../db/dialects/dialect.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { latest } from './history.js';
import { anyOf, having } from './own-table.js';
import type { RunClock } from './run-clock.js';
import { RUNS, type RunRow } from './run-row.js';

/** How far a held run is put off. It waits that long only if the run before it is ended by an older release, or by hand. */
const HELD_FOR_MS = 300_000;

/** A run that is due, with the first run of its line. */
export interface Place {
  readonly id: string;
  readonly firstId: string;
}

/**
 * A cancelled run has a `due_ms` while its handler may still be at work. `not in` keeps the planner from the index of
 * statuses, which would have it read every queued run.
 */
const isUnfinished = (alias: string): string =>
  `${alias}.due_ms is not null and ${alias}.status not in ('succeeded', 'failed')`;

export class RunLines {
  /** An expression for the first of the line that the run aliased `run` is in. A run that has no order is its own. */
  readonly firstId: string;
  private readonly number: string;
  /** The condition that `other` is in the line of `run`, and the order of that line. */
  private readonly inLine: string;

  constructor(
    dialect: Dialect,
    private readonly clock: RunClock,
  ) {
    this.number = dialect.insertId?.rowNumber ?? 'sequence_number';
    // The order names every column of the index of lines, so that no planner takes another.
    this.inLine = `other.order_key = run.order_key and other.handler = run.handler and other.object = run.object
      and (other.table_schema = run.table_schema or other.table_schema is null or run.table_schema is null)
      and ${isUnfinished('other')} order by other.order_key, other.handler, other.${this.number}`;
    this.firstId = `coalesce((select other.id from ${RUNS.name} other where ${this.inLine} limit 1), run.id)`;
  }

  /** Holds runs behind the firsts of their lines, and gives their number. It passes over what another has locked. */
  async holdBack(unit: UnitOfWork, places: readonly Place[]): Promise<number> {
    const wanted = anyOf(unit, 'id', [...new Set(places.flatMap(({ id, firstId }) => [id, firstId]))]);
    // With its lock, a first cannot end before it has been marked, and so its end will pass the turn on.
    const { rows } = await unit.query(
      `select id, status from ${RUNS.name} run where ${wanted.sql} and ${isUnfinished('run')}${unit.lock('skip')}`,
      wanted.params,
    );
    const statuses = new Map(rows as [string, string][]);
    const held = places.filter(({ id, firstId }) => statuses.get(id) === 'queued' && statuses.has(firstId));
    if (held.length === 0) return 0;
    await this.lead(unit, [...new Set(held.map(({ firstId }) => firstId))]);
    await this.hold(
      unit,
      held.map(({ id }) => id),
    );
    return held.length;
  }

  /** Keeps anything more from being held behind these runs. */
  async lock(unit: UnitOfWork, ids: readonly string[]): Promise<void> {
    const { sql, params } = anyOf(unit, 'id', ids);
    await unit.query(`select id from ${RUNS.name} where ${sql}${unit.lock('update')}`, params);
  }

  /**
   * Call this before some runs end, in the same transaction. It gives the runs whose turn it will then be. On MySQL
   * they must be locked before the transaction's first plain read, which takes the snapshot that all later ones show.
   */
  async passTurns(unit: UnitOfWork, endingIds: readonly string[]): Promise<Pick<RunRow, 'id' | 'attempt'>[]> {
    await this.lock(unit, endingIds);
    const ending = anyOf(unit, 'id', endingIds);
    // A caller's transaction may have read already. Ours do without this lock, which would wait for writers.
    const lock = unit.isJoined ? unit.lock(latest(unit.dialect)) : '';
    const next = `(select other.id from ${RUNS.name} other where other.id <> run.id and ${this.inLine} limit 1${lock})`;
    const { rows } = await unit.query(
      `select ${next} from ${RUNS.name} run where ${ending.sql} and turn is not null${lock}`,
      ending.params,
    );
    const ids = rows.flat().filter((id) => id !== null) as string[];
    if (ids.length === 0) return [];
    await this.lead(unit, ids);
    const leading = anyOf(unit, 'id', ids);
    const attempts = await unit.query(
      `select id, attempt from ${RUNS.name} where ${leading.sql}`,
      leading.params,
    );
    return attempts.rows.map(([id, attempt]) => ({ id: id as string, attempt: Number(attempt) }));
  }

  /** Call this once a finished run has been put back in its line, where it may stand before the one that was first. */
  async makeRoomFor(unit: UnitOfWork, id: string): Promise<void> {
    const rows = await unit.rows(
      `select other.id, other.status from ${RUNS.name} run, ${RUNS.name} other
        where run.id = ? and ${this.inLine} limit 2${unit.lock('update')}`,
      [id],
    );
    const [first, second] = rows as [id: string, status: string][];
    if (first?.[0] !== id || !second) return;
    const [otherId, status] = second;
    if (status !== 'queued') return this.moveToFront(unit, otherId);
    // A claim that began before this commits would otherwise still take the other.
    await this.hold(unit, [otherId]);
    await this.lead(unit, [id]);
  }

  private async moveToFront(unit: UnitOfWork, id: string): Promise<void> {
    const { number } = this;
    const [[least]] = (await unit.rows(`select min(${number}) from ${RUNS.name}`)) as [[unknown]];
    const where = having({ id });
    const sql = `update ${RUNS.name} set ${number} = ? where ${where.sql}`;
    await unit.query(sql, [Math.min(Number(least), 0) - 1, ...where.params]);
  }

  /** Marks runs as the firsts of their lines. One that was held is due at once, and one that waits for a retry is not. */
  private async lead(unit: UnitOfWork, ids: readonly string[]): Promise<void> {
    const { clock } = this;
    const where = anyOf(unit, 'id', ids);
    await unit.query(
      `update ${RUNS.name} set due_ms = case when turn = 'held' and status = 'queued' then ${clock.sql} else due_ms end,
        turn = 'leading' where ${where.sql}`,
      [clock.param(), ...where.params],
    );
  }

  /** A run that waits for a retry is left to do so. */
  private async hold(unit: UnitOfWork, ids: readonly string[]): Promise<void> {
    const { clock } = this;
    const where = anyOf(unit, 'id', ids);
    await unit.query(
      `update ${RUNS.name} set due_ms = ${clock.sql} + ${HELD_FOR_MS}, turn = 'held'
        where ${where.sql} and due_ms <= ${clock.sql}`,
      [clock.param(), ...where.params, clock.param()],
    );
  }
}
