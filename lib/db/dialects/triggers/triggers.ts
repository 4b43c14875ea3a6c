import type { Query, TableName } from '../facts.js';

/** A trigger that refuses each inserted or updated row for which a condition holds. */
export interface TriggerSpec {
  readonly table: TableName;
  readonly name: string;
  readonly event: 'insert' | 'update';
  /** SQL in parentheses, which calls the row `new` and what it replaces `old`. */
  readonly condition: string;
  readonly message: string;
}

/** The two triggers that do the work of all the others on a partitioned table. */
export interface PartitionedTriggerSpec extends TriggerSite {
  readonly names: { readonly before: string; readonly after: string };
  readonly checks: readonly TriggerSpec[];
  /** The columns of `old` that the checks read. */
  readonly columns: readonly string[];
}

/** A trigger, and the statements that create it. */
export interface PlannedTrigger {
  readonly name: string;
  readonly statements: readonly string[];
}

/** How a table's triggers must name the tables that they use. */
export interface TriggerSite {
  readonly table: TableName;
  /** The schema of Writegate's own tables, where a bare name would not find them. */
  readonly ownSchema?: string;
  /** What `table_schema` holds in the table's history, where tables of one name in several schemas can share one. */
  readonly tableSchema?: string;
  /** Whether an update may move a row to another partition, and so fire as a delete and an insert. */
  readonly movesRows?: boolean;
  /** The tables that inherit from it. Their rows are its rows too, but its triggers do not fire for them. */
  readonly heirs?: readonly TableName[];
}

/** How Writegate's database triggers are made, and what they can know. */
export interface Triggers {
  /** Whether a trigger can make a write pass over a row, with no error. */
  readonly canSkipRows: boolean;
  /** Whether `describe` shows them only to a user who may create them. */
  readonly mayBeHidden: boolean;
  /** Where a foreign key's action fires no trigger: the columns of a table that one can change. */
  findUnseenActions?(query: Query, table: TableName): Promise<{ constraint: string; column: string }[]>;
  /** An expression for the connection, where a trigger's read would wait for other connections' uncommitted rows. */
  readonly connectionId?: string;
  /** A test that the running transaction wrote a row that it can see, where that can be told. */
  readonly isUncommitted?: (alias: string) => string;
  /** A key's text, in a form that can be compared with the `record_id` of history and looked up in its index. */
  asRecordId(text: string): string;
  /** The tables need not exist yet. */
  locate(query: Query, table: TableName): Promise<TriggerSite>;
  create(trigger: TriggerSpec, site: TriggerSite): string[];
  /** Present where a site can have `movesRows`. */
  createPartitioned?(spec: PartitionedTriggerSpec): PlannedTrigger[];
  drop(table: TableName, name: string): string[];
}
