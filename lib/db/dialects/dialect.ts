import type { ErrorCode } from '../../schema/error-codes.js';
import type { StoredField } from '../../schema/object.js';
import type { Steps } from '../steps.js';
import type { Capture } from './capture/capture.js';
import type { Checks } from './checks/checks.js';
import type { Comparisons } from './comparisons.js';
import type { DdlLocks } from './ddl-locks/ddl-locks.js';
import type { ColumnFacts, ForeignKey, Keeps, Query, Relation, TableFacts, TableName } from './facts.js';
import type { Quoting } from './quoting.js';
import type { RequestIndex } from './request-index.js';
import type { Triggers } from './triggers/triggers.js';
import type { OutgoingKey } from './foreign-keys-from.js';
import type { Lexicon } from './tokens.js';

/** A column that `sync` can create. `name` is short text, compared byte for byte. */
export interface ColumnSpec {
  readonly name: string;
  readonly type:
    | Extract<
        StoredField['kind'],
        'text' | 'number' | 'decimal' | 'boolean' | 'date' | 'datetime' | 'time' | 'json'
      >
    | 'name'
    | 'integer'
    | 'bigint'
    | 'increments'
    | 'bigincrements'
    | 'sequence';
  /** For a `name`, its length where that is not 255. */
  readonly length?: number;
}

/** What a driver's error means. `stale` ones may come from a table that changed since it was read. */
export interface Diagnosis {
  readonly code: ErrorCode;
  readonly stale?: boolean;
  /** Whether the whole transaction is gone, savepoints and all. */
  readonly fatal?: boolean;
  /** Whether another connection has the database's one write lock, so that the statement can wait and be sent again. */
  readonly busy?: boolean;
  /** Whether an exclusion constraint found another row in the way. */
  readonly isExclusion?: boolean;
  /** Whether it is a lock that has been waited for already, so that another attempt would only wait as long again. */
  readonly hasWaited?: boolean;
  /** For a unique violation, the index or its columns. */
  readonly index?: string;
  readonly columns?: readonly string[];
}

export interface DriverError {
  readonly code?: string;
  readonly errno?: number;
  readonly message: string;
  readonly constraint?: string;
  readonly routine?: string;
  readonly sqlState?: string;
  /** Set by our own driver for a statement that it has held back as too large. */
  readonly isUnsent?: boolean;
  readonly fatal?: boolean;
}

/** How the database runs transactions and locks. */
export interface Concurrency {
  readonly begin: string;
  /** What follows a SELECT to lock its rows. Empty where a transaction locks the whole database. */
  readonly locks: Readonly<Record<'share' | 'read' | 'update' | 'delete' | 'skip', string>>;
  /** Set where a role may be able to read a row that it cannot lock. */
  readonly keyLocks?: KeyLocks;
  /** What follows a lock to keep it to one of a SELECT's tables. Empty where that cannot be said. */
  lockOnly(qualifier: string): string;
  /** Whether there is one write lock for the whole database. */
  readonly hasSingleWriter: boolean;
  /** Whether a transaction takes no more statements after one has failed, until it is rolled back to a savepoint. */
  readonly failedStatementAbortsTransaction: boolean;
  /** Whether a DDL statement commits the open transaction. */
  readonly ddlCommits: boolean;
  /** Whether, by default, a plain SELECT shows the transaction's snapshot while a locking one shows the latest rows. */
  readonly onlyLockingReadsAreCurrent: boolean;
  /** Whether a locking read that finds no row keeps others from inserting near where it would be. */
  readonly locksGaps: boolean;
  /** Set where a transaction can have a snapshot that not even its locking reads see past. */
  readonly snapshots?: Snapshots;
  /** Set where a search path decides which table a name means, and a transaction can have its own. */
  readonly searchPaths?: SearchPaths;
  /** A hidden column that changes whenever its row does, where there is one. */
  readonly rowVersion?: string;
  /** Where a lock does not keep new rows out: a hidden column that finds a row for as long as it is locked. */
  readonly rowAddress?: string;
  /** A call that tells a channel's listeners when its transaction commits, where the database has channels. */
  readonly notify?: (channel: string) => string;
  /** Runs `work` in an open transaction, under a lock that needs no table. */
  withAdvisoryLock<T>(query: Query, name: string, work: () => Promise<T>): Promise<T>;
}

/** What a connection's search path finds. The names of schemas are quoted. */
export interface SearchPathFacts {
  /** The path as it was set. */
  readonly setting: string;
  /** The schemas on it that exist, in order. */
  readonly schemas: readonly string[];
  /** Where it finds Writegate's own tables. */
  readonly ownSchema: string;
  /** Where it finds the table that was asked about, if it does. */
  readonly tableSchema: string | null;
}

/** How to read a search path, and to change it. The names of schemas and tables are quoted. */
export interface SearchPaths {
  /** An expression for the first schema on the path, or for empty text if Writegate's own tables are in it. */
  readonly firstSchema: string;
  /** A statement that makes its parameter the path, for the rest of the transaction. */
  readonly set: string;
  /** One that does so only if its second parameter is the path at present, and then gives a row. */
  readonly replace: string;
  describe(query: Query, table: string | undefined): Promise<SearchPathFacts>;
  /** Whether this connection may use a schema, and that has the table if one is named. */
  canReach(query: Query, schema: string, table: string | undefined): Promise<boolean>;
}

/** Locks that stand for rows, and that take no privilege. The first parameter of each statement is a table's quoted name. */
export interface KeyLocks {
  /** Selects whether this role has the privilege to lock the table's rows themselves. */
  readonly mayLockRows: string;
  /** Says, until the transaction ends, that it points to or deletes the rows with a list of keys, the second parameter. */
  announce(side: 'lookup' | 'delete'): string;
  /** Waits for the other transactions that have said so of such a list. */
  waitFor(side: 'lookup' | 'delete'): string;
}

/** How to find the rows that a transaction's snapshot lacks. */
export interface Snapshots {
  /** A condition that is true in a transaction which has one. */
  readonly isInUse: string;
  /** What another connection must know of this transaction. Undefined if each of its statements sees the latest rows. */
  describe(query: Query): Promise<unknown[] | undefined>;
  /**
   * On a connection that is then closed, selects the rows that may have been written since such a snapshot.
   * Gives undefined if a policy could hide some.
   */
  findWrittenSince(
    query: Query,
    snapshot: unknown[],
    table: string,
    columns: string,
    where: { readonly sql: string; readonly params: readonly unknown[] },
  ): Promise<unknown[][] | undefined>;
  /** A statement that fails as the database's own serialization failures do, with a message that is plain words. */
  failure(message: string): string;
}

/** What the database's statements can do, and how they behave. */
export interface Features {
  /** Whether one statement can write several tables, in its WITH clause. */
  readonly supportsWritableCte: boolean;
  /** Whether a write to a simple view goes to its table, with that table's defaults. */
  readonly supportsUpdatableViews: boolean;
  /** Whether RETURNING gives the rows of a write, in the order in which they were written. */
  readonly supportsReturning: boolean;
  /** Whether a parameter can be an array. */
  readonly supportsArrays: boolean;
  /** Whether a column can be numbered by the database without being a key. */
  readonly supportsUnindexedSequence: boolean;
  /** Whether an index can be kept to the rows that meet a condition. */
  readonly supportsPartialIndexes: boolean;
  /** Whether an UPDATE or a DELETE can be given the order in which to take its rows. */
  readonly supportsOrderedWrites: boolean;
  /** Whether an UPDATE can set the columns of the tables that it joins. */
  readonly supportsMultiTableUpdate: boolean;
  /** Whether a DELETE names its other tables in USING, which makes every join an inner one. */
  readonly deletesWithUsing: boolean;
  /** Whether an expression in a SET list sees the assignments before it. */
  readonly assignsLeftToRight: boolean;
  /** Whether an upsert merges on any unique key, whichever one it names. */
  readonly mergesOnAnyUniqueKey: boolean;
  /** Whether an inserted key of 0 asks for the next one. */
  readonly generatesKeyForZero: boolean;
  /** Whether quoted names that differ in case are different names. Then a bare name stands for its lower case. */
  readonly hasCaseSensitiveNames: boolean;
  /** How many rows go in one INSERT. */
  readonly chunkRows: number;
  /** How the keys of inserted rows are learnt, where RETURNING does not give them. */
  readonly insertId?: InsertId;
  /**
   * Set where a generated key does not by itself go on from the highest that was supplied. `table` is quoted.
   * Unless `mayJump`, the sequence is moved only if it is near.
   */
  readonly advanceSequence?: (
    query: Query,
    target: { table: string; column: string; key: string },
    mayJump: boolean,
  ) => Promise<void>;
  /** Set where the key of an identity column can be drawn before its row is inserted. */
  readonly drawnKeys?: {
    /** An expression for the next one, which is null if this role may not draw it. `table` is quoted. */
    next(table: string, column: string): string;
    /** What goes before VALUES, so that the column takes it. */
    readonly modifier: string;
  };
  /** The writes from which knex gives the rows that `returning` asks for. */
  readonly knexReturnsRowsFrom: readonly ('insert' | 'update' | 'del')[];
}

/** The rows of one INSERT get evenly spaced keys, and the driver reports one of them. */
export interface InsertId {
  readonly of: 'first row' | 'last row';
  /** An expression for that key, for when it is too large for the driver to report. */
  readonly sql: string;
  /** An expression for the space between two keys, where that need not be 1. */
  readonly step?: string;
  /** The hidden column that is reported for a table whose key is not generated, where there is one. */
  readonly rowNumber?: string;
}

/** The pieces of SQL that are spelt differently. Names and expressions that they are given are quoted already. */
export interface Syntax extends Quoting {
  /** How the database reads SQL by default, and then how it does under each setting that changes that. */
  readonly lexicons: readonly [Lexicon, ...Lexicon[]];
  /** An expression for the database's clock, in epoch milliseconds. */
  readonly nowMs: string;
  asText(expression: string): string;
  /** Text as a value of a column's type, which that column's index can find. Absent where the database converts it unasked. */
  textAsTypeOf?(text: string, column: ColumnFacts): string;
  /** Text in a form that is equal to other text only if the two are spelt exactly alike. */
  exactText(text: string): string;
  /** Text without the run of one character that it ends in. */
  trimEnd(text: string, character: string): string;
  /** A test that some text contains one parameter. */
  contains(text: string): string;
  /** A test of a column against one parameter, which `list` makes from many values. */
  among(column: string): string;
  list(values: readonly unknown[]): unknown;
  /** A relation with a `value` for each text in such a list, where there is one. */
  readonly listed?: string;
  /** What follows the columns of a CREATE TABLE, where the server's defaults cannot be relied on. */
  readonly tableOptions?: string;
  /** What follows a table's name to insert one row of defaults. */
  defaultValues(keyColumn: string): string;
  /** What follows an INSERT to make it pass over a row whose key is taken. */
  orIgnore(keyColumn: string): string;
  /** What follows an INSERT to make it lock the row whose key is taken. It may overwrite `otherColumn`. */
  orLock(keyColumn: string, otherColumn: string): string;
  /** What follows INSERT or UPDATE to make it fail on a conflict, whatever its table asks for. */
  readonly orFail: string;
  /**
   * Where a search path finds tables: an expression for the quoted schema in which it finds this one, or for
   * empty text if it finds `beside` there too. A table that `mayBeMissing` is looked up at each run, and gives
   * empty text if it is.
   */
  readonly schemaUnlessBeside?: (table: string, beside: string, mayBeMissing?: boolean) => string;
  /** What follows a table's name so that `order by` its key does not make a SELECT walk the whole table in that order. */
  readonly avoidPrimaryKey?: string;
  /** What follows a table's name to have its rows found by this index, where a SELECT locks every row that it passes. */
  readonly forceIndex?: (index: string) => string;
  /**
   * Where a planner that expects few rows would read and sort them all: what follows a subquery's `order by`, so
   * that its rows come from an index one by one, for only as long as they are wanted.
   */
  readonly fastStart?: string;
  /** The `name on table` of a CREATE INDEX. */
  indexOn(index: string, table: TableName): string;
  dropIndex(index: string, table: TableName): string;
}

/** What the database's columns hold, and how values get in and out of them unchanged. */
export interface Types {
  /** Whether a column holds only what its type and size allow. If not, the type is no more than a hint. */
  readonly enforced: boolean;
  /** Whether `boolean` is a type of its own, and not a name for a small integer. */
  readonly hasBoolean: boolean;
  /** The text types whose limit is in bytes. */
  readonly textBytes: Readonly<Record<string, number>>;
  /** How many digits of a second a time keeps, where its type does not say. */
  readonly defaultTimeDigits: number;
  /** How many digits are shown of a single-precision float, where its type does not say. */
  readonly defaultFloatDigits: number;
  /** Whether a `timestamp` holds only the times from 1970 to January 2038. */
  readonly timestampEndsIn2038: boolean;
  /** Whether the driver takes a Date for a time of day. */
  readonly takesDateAsTime: boolean;
  /** Whether a CASE converts all its branches to one type, so that 0.5 beside 0.25 is 0.50. */
  readonly caseConvertsBranches: boolean;
  /** Whether parameters have types that the database must infer, as it does in a CASE from the ELSE. */
  readonly infersParameters: boolean;
  /** The driver's numbers for the types whose text is a key's own, where it can parse such text. */
  readonly keyTypeIds: Readonly<Record<string, number>>;
  /** Whether the driver would round a large integer from a column of this type. */
  mayRound(type: string): boolean;
  /** Selects a number in such a way that the driver rounds nothing. */
  selectExact(column: string): string;
  /** Selects a boolean, where the column by itself would not do. */
  readonly selectBoolean?: (column: string) => string;
  /** Selects an expression in a form that this column will take back unchanged from the driver. */
  selectPortable(expression: string, column: ColumnFacts): string;
  /** Selects a date or a time with no zone as ISO text, whatever the session's settings. */
  selectTime(expression: string): string;
  /** The type to cast to for a date and time with no zone, where there is one. */
  readonly zonelessTime?: string;
  /** Which text a column is known to store unchanged, provided that it is not too long. */
  keepsText(column: ColumnFacts): Keeps<string>;
  /** The parameter for a number that we have formatted, which must be compared exactly. */
  exactParameter(digits: string): unknown;
}

/** What the database can be asked about its tables. */
export interface Catalog {
  /** Where constraints can be put off until the commit: the statement that checks them now. */
  readonly checkDeferred?: string;
  /** Where there is row-level security: selects whether it applies to this role, given a table's quoted name. */
  readonly arePoliciesActive?: string;
  /** The type of each column that `sync` creates in a table, which need not exist yet. */
  columnTypes(query: Query, table?: TableName): Promise<(column: ColumnSpec) => string>;
  describe(table: TableName): Steps<TableFacts | undefined>;
  /** Whether one of Writegate's own tables has an index of this name. `describe` leaves out those of some kinds. */
  hasIndex(query: Query, table: string, index: string): Promise<boolean>;
  /** A statement that is far cheaper than `describe`, and whose rows change whenever the table's columns do. */
  columnsStamp(table: TableName): { readonly sql: string; readonly params: readonly unknown[] };
  foreignKeysTo(table: TableName): Steps<ForeignKey[]>;
  foreignKeysFrom(table: TableName): Steps<OutgoingKey[]>;
  /** Their names, including those that `describe` leaves out. */
  listUniqueIndexes(table: TableName): Steps<string[]>;
  /** The tables and views of this name: in its schema, or in every schema if it names none. */
  findRelations(table: TableName): Steps<Relation[]>;
  /** Whether two names, which differ at most in case and schema, mean one table. */
  isSameTable(a: TableName, b: TableName): Steps<boolean>;
}

/** Everything in which the databases differ. */
export interface Dialect extends Concurrency, Features, Syntax, Catalog {
  readonly types: Types;
  readonly checks: Checks;
  readonly comparisons: Comparisons;
  readonly ddlLocks: DdlLocks;
  readonly triggers: Triggers;
  /** Set where the database can report the rows that a guarded driver changes. */
  readonly capture?: Capture;
  readonly requestIndex: RequestIndex;
  diagnose(error: DriverError): Diagnosis | undefined;
}
