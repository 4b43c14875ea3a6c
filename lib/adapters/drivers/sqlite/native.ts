// What is used of better-sqlite3, which is the user's, and whose types are not ours to import.

export interface NativeStatement {
  readonly source: string;
  readonly database: unknown;
  readonly reader: boolean;
  readonly readonly: boolean;
  run(...params: unknown[]): unknown;
  get(...params: unknown[]): unknown;
  all(...params: unknown[]): unknown[];
  iterate(...params: unknown[]): Iterator<unknown>;
  raw(): this;
  pluck(): this;
  safeIntegers(isOn: boolean): this;
}

export type Work = (this: unknown, ...args: unknown[]) => unknown;

/** What `transaction` gives has these too, and so does each of them. */
export const TRANSACTION_MODES = ['default', 'deferred', 'immediate', 'exclusive'] as const;

export interface NativeDatabase {
  readonly open: boolean;
  readonly readonly: boolean;
  readonly inTransaction: boolean;
  prepare(sql: string): NativeStatement;
  exec(sql: string): unknown;
  pragma(source: string): unknown;
  transaction(work: Work): Record<(typeof TRANSACTION_MODES)[number], Work>;
  function(name: string, options: object, work: (...values: never[]) => unknown): unknown;
  defaultSafeIntegers(...isOn: unknown[]): unknown;
  close(): unknown;
}

/** A copy whose methods stay as they are when the database's own are replaced. */
export function keepNative(db: NativeDatabase): NativeDatabase {
  return Object.assign(Object.create(db) as NativeDatabase, {
    prepare: db.prepare.bind(db),
    exec: db.exec.bind(db),
    transaction: db.transaction.bind(db),
    defaultSafeIntegers: db.defaultSafeIntegers.bind(db),
    close: db.close.bind(db),
  });
}

/** Has `around` make each call that runs a statement. It must be done when that returns, so `iterate` gathers its rows first. */
export function interceptRuns(statement: NativeStatement, around: <T>(run: () => T) => T): NativeStatement {
  const native = Object.getPrototypeOf(statement) as NativeStatement;
  statement.run = (...params) => around(() => native.run.apply(statement, params));
  statement.get = (...params) => around(() => native.get.apply(statement, params));
  statement.all = (...params) => around(() => native.all.apply(statement, params));
  statement.iterate = (...params) => statement.all(...params).values();
  return statement;
}

/** Gives a function that has each text prepared once. Its rows are arrays, whatever the user's settings. */
export function cacheStatements(db: NativeDatabase): (sql: string) => NativeStatement {
  const statements = new Map<string, NativeStatement>();
  const prepare = (sql: string): NativeStatement => {
    const statement = db.prepare(sql).safeIntegers(false);
    return statement.reader ? statement.raw() : statement;
  };
  return (sql) => statements.getOrInsertComputed(sql, prepare);
}

export const isSqlError = (error: unknown): boolean => (error as { code?: unknown })?.code === 'SQLITE_ERROR';

export const isBusy = (error: unknown): boolean =>
  String((error as { code?: unknown })?.code).startsWith('SQLITE_BUSY');
