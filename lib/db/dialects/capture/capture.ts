// Capture has the database report each row that a guarded driver's statement changes, so that it can be judged.
import type { ColumnFacts, Query, TableName } from '../facts.js';
import type { TriggerSite } from '../triggers/triggers.js';

export type CapturedEvent = 'insert' | 'update' | 'delete';

/** The audit columns, as SQL names them, that can take a stamp from a trigger just as they would from the engine. */
export type StampColumns = Partial<Record<'created_at' | 'created_by' | 'updated_at' | 'updated_by', string>>;

/** What is to be reported of one table. */
export interface CaptureSpec {
  readonly object: string;
  /** The table as the engine's statements name it. */
  readonly table: string;
  /** The name of the function that reports it. */
  readonly name: string;
  /** An expression for each value of a row. */
  readonly terms: readonly string[];
  /** The one of those that is its key. */
  readonly key: string;
  /** Is sent with each report, so that its reader can tell which values those are. */
  readonly layout: string;
  /** Where a trigger can change a row, it stamps these. That spares the row a second UPDATE. */
  readonly stamps: StampColumns;
  /** The columns, as SQL names them, that the database computes. */
  readonly derived: readonly string[];
}

/** Some of the rows that one statement changed in one table, as they were before it or after it. */
export interface Report {
  readonly object: string;
  readonly event: CapturedEvent;
  readonly side: 'old' | 'new';
  /** Counts the statements that have reported since capture was started. Their pages share a number. */
  readonly number: number;
  /** Its place among that statement's pages of this side, from 0. */
  readonly page: number;
  readonly layout: string;
  readonly rows: string;
}

/** A message or an error from the server, as a driver gives it. */
export interface ServerMessage {
  readonly code?: string;
  readonly sqlState?: string;
  readonly message?: string;
  readonly detail?: string;
  readonly hint?: string;
  readonly where?: string;
}

/**
 * - `unwatched`: a marked statement wrote while capture was not started.
 * - `truncate`: it truncated a table, which shows no rows.
 * - `namesake`: it wrote another schema's table than the one that its search path finds.
 * - `oversize`: a page of its rows is too long to be read.
 * - `broken`: the triggers no longer fit the table.
 */
export type CaptureFault = 'unwatched' | 'truncate' | 'namesake' | 'oversize' | 'broken';

export interface Capture {
  /** The functions of `writegate/drivers` that are for this database. */
  readonly guards: readonly string[];
  /** Reads the `rows` of a report, if they are not JSON for a list of rows, each a list of values. */
  readonly parseRows?: (text: string) => unknown[][];
  findFault(error: ServerMessage): CaptureFault | undefined;
  /** Whether a column's default may differ from row to row, as a time or a token does. */
  isComputed(defaultSql: string): boolean;
  /** An expression for a column's constant default, if a cast of it to the column's type will not do. */
  readonly selectDefault?: (column: ColumnFacts) => string;
  /**
   * Those of some tables, named as in SQL, whose writes may go unreported. One that does not exist has none. It is left
   * out where each connection makes its own triggers.
   */
  readonly findUncaptured?: (query: Query, tables: readonly string[]) => Promise<string[]>;
  /** One of those tables that cannot take a write back, and its storage engine. It is left out where every table can. */
  readonly findWithoutRollback?: (
    query: Query,
    tables: readonly string[],
  ) => Promise<[table: string, engine: string] | undefined>;
  isInstalled(query: Query, table: TableName): Promise<boolean>;
  /** Whether its rows can be written through another table, which would fire none of its own triggers. */
  hasParent(query: Query, table: TableName): Promise<boolean>;
  /** The statements that give a table the triggers for a spec, if it lacks them. */
  planTable(query: Query, site: TriggerSite, spec: CaptureSpec): Promise<string[]>;
  /** The same, where they do not depend on the table's columns, and so are known before it is complete. */
  planWithoutSpec?(query: Query, site: TriggerSite): Promise<string[]>;
  planRemoval(query: Query, site: TriggerSite, name: string): Promise<string[]>;
}

/** A trigger of this name only reports, and changes nothing. */
export const isCaptureTrigger = (name: string): boolean => name.startsWith('writegate_capture_on_');
