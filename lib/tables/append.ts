import { execute, type Steps } from '../db/steps.js';
import { splitIntoChunks } from './chunks.js';
import type { Result } from '../db/drivers/driver.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Condition } from './select.js';

/** One statement's result, and how many rows it was given. */
export interface Sent {
  readonly result: Result;
  readonly rows: number;
}

export interface InsertOptions {
  readonly verb?: string;
  /** What follows the rows. */
  readonly tail?: string;
  /** For some columns, an expression around their `?`. */
  readonly terms?: Readonly<Record<string, string>>;
  /** More columns, each with an expression that takes no parameter. */
  readonly fixed?: Readonly<Record<string, string>>;
}

/** An INSERT into fixed columns, for any number of rows. */
export class Insert {
  private readonly head: string;
  private readonly tail: string;
  private readonly placeholders: string;
  private readonly texts = new Map<number, string>();

  constructor(
    table: string,
    private readonly columns: readonly string[],
    { verb = 'insert', tail = '', terms = {}, fixed = {} }: InsertOptions = {},
  ) {
    this.tail = tail;
    this.head = `${verb} into ${table} (${[...columns, ...Object.keys(fixed)].join(', ')})`;
    this.placeholders = [...columns.map((column) => terms[column] ?? '?'), ...Object.values(fixed)].join(
      ', ',
    );
  }

  text(rows: number): string {
    let text = this.texts.get(rows);
    if (text === undefined) {
      text = `${this.head} values ${Array<string>(rows).fill(`(${this.placeholders})`).join(', ')}${this.tail}`;
      if (this.texts.size > 16) this.texts.clear();
      this.texts.set(rows, text);
    }
    return text;
  }

  /** Inserts one row for each row of another relation in the same statement. */
  from(relation: string): string {
    return `${this.head} select ${this.placeholders} from ${relation}`;
  }

  /** Inserts one row for each `value` of a relation, which goes in the first column. */
  listed(relation: string): string {
    return `${this.head} select value${this.placeholders.slice(1)} from ${relation}`;
  }

  /** Inserts rows on PostgreSQL from one array for each column, which it takes in faster than as many values. */
  *runByColumn(types: readonly string[], params: readonly unknown[]): Steps<Sent[]> {
    const sent: Sent[] = [];
    const width = types.length;
    const sql = `${this.head} select ${types.map((type) => `unnest(?::${type}[])`).join(', ')}${this.tail}`;
    for (const chunk of splitIntoChunks(params, width, Infinity)) {
      const arrays = types.map((): unknown[] => []);
      chunk.params.forEach((value, i) => arrays[i % width]!.push(value));
      const result = yield* execute({ sql, params: arrays });
      sent.push({ result, rows: chunk.rows });
    }
    return sent;
  }

  /** Inserts rows, given one after another in `params`, in as few statements as is wise. */
  *run(unit: UnitOfWork, params: readonly unknown[], isResultUnread = false): Steps<Sent[]> {
    const sent: Sent[] = [];
    for (const chunk of splitIntoChunks(params, this.columns.length, unit.dialect.chunkRows)) {
      const result = yield* execute({
        sql: this.text(chunk.rows),
        params: chunk.params,
        keep: chunk.isFull || chunk.rows <= 4,
        isResultUnread,
      });
      sent.push({ result, rows: chunk.rows });
    }
    return sent;
  }
}

/** Rows for one of Writegate's own tables, which commit with the write that caused them. */
export interface Append {
  readonly insert: Insert;
  readonly rows: number;
  /** The rows' values, one row after another. */
  readonly params: readonly unknown[];
  /** For rows that differ only in their first column, its values. Then `params` has the other columns, once. */
  readonly firsts?: readonly string[];
  /** For one row that goes in one statement with a write: the test, of the written row's key as `value`, that it must pass. */
  readonly onlyIf?: Condition;
  /** Is called once the rows have been committed. */
  readonly onCommit?: () => void;
}

export function* append(unit: UnitOfWork, appends: readonly Append[]): Steps<void> {
  for (const { insert, params, firsts, onCommit } of appends) {
    yield* firsts
      ? execute({
          sql: insert.listed(unit.dialect.listed!),
          params: [...params, unit.dialect.list(firsts)],
          isResultUnread: true,
        })
      : insert.run(unit, params, true);
    if (onCommit) unit.afterCommit(onCommit);
  }
}
