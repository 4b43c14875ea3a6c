import type { Steps } from '../../steps.js';
import type { ColumnFacts, TableName } from '../facts.js';

/** A CHECK constraint that the database enforces. */
export interface Check {
  readonly name: string | undefined;
  readonly condition: string;
  /** Set for a domain's check, which calls its one column `value`. */
  readonly column?: string;
}

/** How to read a table's CHECK constraints, and to try a value on one without writing it. */
export interface Checks {
  /** The table must exist. */
  list(table: TableName): Steps<Check[]>;
  /** An expression for a value as a column would hold it. */
  asStored(value: string | number, column: ColumnFacts): string;
  /** Where a column can be an array of an enum: that enum's members, if this column is one. */
  findElementMembers?(table: TableName, column: string): Steps<string[] | undefined>;
}
