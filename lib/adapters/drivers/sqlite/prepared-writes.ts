// Drizzle and Kysely prepare a statement anew for each call, and the capture triggers make that three times as slow
// for a write. So the writes of one text share what was prepared, until one of them is given settings of its own.
import type { NativeStatement } from './native.js';

const MOST_KEPT = 200;
const LONGEST_KEPT = 10_000;

const RUNS = ['run', 'get', 'all', 'iterate'];
const OTHERS = ['bind', 'pluck', 'expand', 'raw', 'safeIntegers', 'columns', 'toString'];

type Methods = Record<string, (...args: unknown[]) => unknown>;

/** Stands in for a statement of the driver's. */
class SharedStatement {
  readonly #shared: NativeStatement;
  readonly #prepare: () => NativeStatement;
  #own: NativeStatement | undefined;
  readonly readonly = false;
  /** A write has run to its end before it gives a row. */
  readonly busy = false;
  readonly reader: boolean;
  readonly source: string;
  readonly database: unknown;

  constructor(shared: NativeStatement, prepare: () => NativeStatement) {
    this.#shared = shared;
    this.#prepare = prepare;
    this.reader = shared.reader;
    this.source = shared.source;
    this.database = shared.database;
  }

  static {
    for (const name of [...RUNS, ...OTHERS]) {
      const isRun = RUNS.includes(name);
      (this.prototype as unknown as Methods)[name] = function (this: SharedStatement, ...args) {
        const target = isRun ? (this.#own ?? this.#shared) : (this.#own ??= this.#prepare());
        const result = (target as unknown as Methods)[name]!(...args);
        return result === target ? this : result;
      };
    }
  }
}

/** The writes that one connection has prepared lately. */
export class PreparedWrites {
  private readonly bySql = new Map<string, NativeStatement>();

  constructor(private readonly prepare: (sql: string) => NativeStatement) {}

  find(sql: string): NativeStatement | undefined {
    const shared = this.bySql.get(sql);
    return shared && (new SharedStatement(shared, () => this.prepare(sql)) as unknown as NativeStatement);
  }

  /** Gives the statement to hand out in place of this one. */
  keep(statement: NativeStatement): NativeStatement {
    if (statement.source.length > LONGEST_KEPT) return statement;
    if (this.bySql.size >= MOST_KEPT) this.forget();
    this.bySql.set(statement.source, statement);
    return this.find(statement.source)!;
  }

  forget(): void {
    this.bySql.clear();
  }
}
