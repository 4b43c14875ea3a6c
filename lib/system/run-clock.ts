import type { Dialect } from '../db/dialects/dialect.js';
import type { RowStatus } from './run-row.js';

/** The present, for the table of runs. Leases go by the database's clock, and so do waits, unless the engine has its own. */
export class RunClock {
  /** An expression for it, which takes one parameter. */
  readonly sql: string;

  constructor(
    dialect: Dialect,
    private readonly ownTime: () => number | null,
  ) {
    this.sql = `coalesce(?, ${dialect.nowMs})`;
  }

  /** That parameter. The time of a run that is running, or was when cancelled, is its lease, on which all workers must agree. */
  param(status?: RowStatus): number | null {
    return status === 'running' || status === 'cancelled' ? null : this.ownTime();
  }
}
