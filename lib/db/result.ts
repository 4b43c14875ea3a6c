/** A driver's answer to one statement. */
export interface Result {
  readonly rows: unknown[][];
  /** How many rows a write touched. */
  readonly count: number;
  /** The key that an insert generated: for its last row on SQLite, and its first on MySQL. */
  readonly insertId?: number | bigint | string;
}
