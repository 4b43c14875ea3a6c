import type { StoredField } from '../../schema/object.js';

/** Runs one statement with `?` placeholders. Each row is a list, one value for each distinctly named column. */
export type Query = (sql: string, params?: readonly unknown[]) => Promise<unknown[][]>;

export interface TableName {
  readonly schema?: string;
  readonly name: string;
}

/** A column as the database describes it. */
export interface ColumnFacts {
  readonly name: string;
  /** The full type in lower case, such as `numeric(8,2)`. */
  readonly type: string;
  readonly nullable: boolean;
  /** An expression for its default, if it has one. */
  readonly defaultSql: string | undefined;
  /** Whether the database numbers it. */
  readonly auto: boolean;
  /** Whether the database sets it on every write: a generated or ON UPDATE column. */
  readonly derived: boolean;
  /** Whether it holds times with no zone that are known to be UTC. */
  readonly utc: boolean;
}

export interface IndexFacts {
  readonly name: string;
  readonly columns: readonly string[];
  readonly unique: boolean;
  readonly primary: boolean;
}

export interface TableFacts {
  readonly columns: readonly ColumnFacts[];
  /** Indexes on plain columns of all rows. */
  readonly indexes: readonly IndexFacts[];
  /** The names of the triggers that are switched on. On PostgreSQL, its rules and its partitions' triggers too. */
  readonly triggers: readonly string[];
  readonly isView: boolean;
}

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
  readonly code: string;
  readonly stale?: boolean;
  /** Whether the whole transaction is gone, savepoints and all. */
  readonly fatal?: boolean;
  /** Whether another connection has the database's one write lock, so that the statement can wait and be sent again. */
  readonly busy?: boolean;
  /** For a unique violation, the index or its columns. */
  readonly index?: string;
  readonly columns?: readonly string[];
}

export interface DriverError {
  readonly code?: string;
  readonly errno?: number;
  readonly message: string;
  readonly constraint?: string;
  readonly fatal?: boolean;
}

/** Everything in which the three databases differ. */
export interface Dialect {
  readonly name: 'sqlite' | 'postgres' | 'mysql';
  readonly begin: string;
  /** What follows a SELECT to lock its rows. Empty where a transaction locks the whole database. */
  readonly locks: { readonly update: string; readonly share: string; readonly skip: string };
  /** Whether one statement can write several tables and return rows, and each row shows its version. */
  readonly supportsWritableCte: boolean;
  /** Whether there is one write lock for the whole database. */
  readonly hasSingleWriter: boolean;
  /** Whether a transaction takes no more statements after one has failed outside a savepoint. */
  readonly failedStatementAbortsTransaction: boolean;
  /** How many rows go in one INSERT. */
  readonly chunkRows: number;
  /** An expression for the database's clock, in epoch milliseconds. */
  readonly nowMs: string;
  quote(name: string): string;
  /** Text as a literal, for DDL, which takes no parameters. */
  literal(text: string): string;
  asText(expression: string): string;
  /** A test of a column against one parameter, which `list` makes from many values. */
  among(column: string): string;
  list(values: readonly unknown[]): unknown;
  /** A relation with a `value` for each text in such a list, where there is one. */
  readonly listed?: string;
  /** What follows an INSERT to make it pass over a row whose key is taken. */
  orIgnore(keyColumn: string): string;
  /** The type of each column that `sync` creates. */
  columnTypes(query: Query): Promise<(column: ColumnSpec) => string>;
  describe(query: Query, table: TableName): Promise<TableFacts | undefined>;
  /** The foreign keys that point to a table, as rows of `[constraint, schema, table, column, column pointed to]`. */
  foreignKeysTo(query: Query, table: TableName): Promise<unknown[][]>;
  diagnose(error: DriverError): Diagnosis | undefined;
}

/** Puts text between two marks, and doubles any that it holds. */
export const enclosedIn =
  (mark: string) =>
  (text: string): string =>
    mark + text.replaceAll(mark, mark + mark) + mark;

export function quoteTable(dialect: Dialect, { schema, name }: TableName): string {
  return (schema === undefined ? '' : `${dialect.quote(schema)}.`) + dialect.quote(name);
}

/** Index facts from rows of `[index, column, unique, primary]`. An index with an expression is left out. */
export function groupIndexes(rows: unknown[][]): IndexFacts[] {
  return [...new Set(rows.map(([name]) => name))].flatMap((name) => {
    const parts = rows.filter((row) => row[0] === name);
    if (parts.some(([, column]) => column === null)) return [];
    const [, , unique, primary] = parts[0]!;
    const columns = parts.map(([, column]) => String(column));
    return [{ name: String(name), columns, unique: Number(unique) === 1, primary: Number(primary) === 1 }];
  });
}
