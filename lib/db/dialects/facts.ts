// What a database says of its tables, in one form for all of them.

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
  /** What to cast a value to, so that it is as the column would take it. Set where parameters have types. */
  readonly castType?: string;
  /** The members of an enum or a set, spelt as they are stored. */
  readonly members?: readonly string[];
  /** The character sets that its text passes through, where one of them may lack a character. */
  readonly charsets?: readonly string[];
  /** Whether its times pass through a zone of the session's whose clocks may change. */
  readonly zoneMayShift?: boolean;
  readonly nullable: boolean;
  /** An expression for its default, if it has one. */
  readonly defaultSql: string | undefined;
  /** Whether the database numbers it. */
  readonly auto: boolean;
  /** Whether the database sets it on every write: a generated or ON UPDATE column. */
  readonly derived: boolean;
  /** Whether it is an ON UPDATE column, which an update can keep as it is by naming it. */
  readonly stampsUpdates?: boolean;
  /** Whether it holds times with no zone that are known to be UTC. */
  readonly utc: boolean;
  /** Set in a preview, for a column that `sync` has yet to add. It reads as null. */
  readonly isMissing?: boolean;
}

/** Which values a column is known to store just as they are given: all, none, or those that pass a test. */
export type Keeps<T> = boolean | ((value: T) => boolean);

export interface IndexFacts {
  readonly name: string;
  readonly columns: readonly string[];
  readonly unique: boolean;
  readonly primary: boolean;
  /** Whether two rows that have null in one of its columns can conflict. */
  readonly nullsAreEqual?: boolean;
  /** For each column, the collation by which the index compares it, where that may not be the column's own. */
  readonly collations?: readonly (string | undefined)[];
}

/** The ways in which a table is known not to be plain. Each database has only some of them. */
export interface Caveats {
  /** Whether it may have triggers that this user is not shown. */
  readonly mayHideTriggers?: boolean;
  /** Its storage engine, if that cannot take a write back. */
  readonly engineWithoutRollback?: string;
  /** What its constraints do on a conflict, if they do not just fail: pass over the row, or something else such as delete one. */
  readonly onConflict?: 'ignore' | 'other';
  /** Whether one of its columns stores its default when it is given null. */
  readonly replacesNulls?: boolean;
  /** Whether it has a constraint or a trigger that waits for the commit. */
  readonly hasDeferredChecks?: boolean;
  /** Whether row-level security is switched on. */
  readonly hasPolicies?: boolean;
  /** Whether this role may not read it at all. */
  readonly isUnreadable?: boolean;
  /** Whether a role may be able to insert a row that it cannot then read. */
  readonly mayHideNewRows?: boolean;
  /** Whether some role may be able to read a row that it cannot lock. */
  readonly mayRefuseLocks?: boolean;
}

export interface TableFacts extends Caveats {
  readonly columns: readonly ColumnFacts[];
  /** The usable indexes on plain columns of all rows. */
  readonly indexes: readonly IndexFacts[];
  /** The names of the triggers that are switched on. On PostgreSQL, its rules and its partitions' triggers too. */
  readonly triggers: readonly string[];
  readonly isView: boolean;
  /** Set in a preview, for a table that `sync` has yet to create. It has no rows. */
  readonly isMissing?: boolean;
}

/** A table or a view, and the other tables that a write to it can change. What a table's own triggers do is not known. */
export interface Relation extends Required<TableName> {
  /** Whether its name alone finds it, on the connection that asked. */
  readonly isFoundByBareName: boolean;
  /** Where it passes writes on to, as a view or by its rules. Undefined if its definition is hidden from this user. */
  readonly passesWritesTo: readonly TableName[] | undefined;
  /** The tables that show some of its rows: its partitions and children, and what it and they are parts of. */
  readonly sharesRowsWith: readonly Required<TableName>[];
}

/** What a foreign key does to the rows that point to a row which is deleted, or whose key changes. */
export type ForeignKeyAction = 'none' | 'cascade' | 'set_null' | 'set_default';

export interface ForeignKey {
  /** The table whose rows point. Its schema is left out where a search path finds it. */
  readonly table: TableName;
  readonly columns: readonly string[];
  readonly referencedColumns: readonly string[];
  readonly onDelete: ForeignKeyAction;
  readonly onUpdate: ForeignKeyAction;
}

/** Writegate's triggers are named for what they hold, and end in a hash of their text. */
export const isOwnTrigger = (name: string): boolean => /^writegate_\w+_[\da-f]{8}$/.test(name);

export const isTextType = (type: string): boolean =>
  /char|text|clob/.test(type) && !/^(enum|set)\(|\]$/.test(type);

/** Index facts from rows of `[index, column, unique, primary, nulls are equal, collation]`. An index with an expression is left out. */
export function groupIndexes(rows: unknown[][]): IndexFacts[] {
  return [...new Set(rows.map(([name]) => name))].flatMap((name) => {
    const parts = rows.filter((row) => row[0] === name);
    if (parts.some(([, column]) => column === null)) return [];
    const [, , unique, primary, nullsAreEqual] = parts[0]!;
    const columns = parts.map(([, column]) => String(column));
    return [
      {
        name: String(name),
        columns,
        unique: Number(unique) === 1,
        primary: Number(primary) === 1,
        nullsAreEqual: nullsAreEqual === true,
        collations: parts.map((part) => (part[5] as string | null) ?? undefined),
      },
    ];
  });
}

const ACTIONS: Record<string, ForeignKeyAction> = {
  CASCADE: 'cascade',
  'SET NULL': 'set_null',
  'SET DEFAULT': 'set_default',
};

/**
 * Foreign keys from rows of `[constraint, schema, table, column, referenced column, on delete, on update]`,
 * whose actions are spelt as in SQL.
 */
export function groupForeignKeys(rows: unknown[][]): ForeignKey[] {
  const constraints = new Set(rows.map(([constraint]) => constraint));
  return [...constraints].map((constraint) => {
    const parts = rows.filter((row) => row[0] === constraint) as string[][];
    const [, schema, name, , , onDelete, onUpdate] = parts[0]!;
    return {
      table: { schema: schema ?? undefined, name: name! },
      columns: parts.map((part) => part[3]!),
      referencedColumns: parts.map((part) => part[4]!),
      onDelete: ACTIONS[onDelete!] ?? 'none',
      onUpdate: ACTIONS[onUpdate!] ?? 'none',
    };
  });
}
