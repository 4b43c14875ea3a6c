import type { Row } from '../schema/row.js';
import { Insert } from '../tables/append.js';
import type { Condition } from '../tables/select.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

/** How a property is stored. `json` is kept as text, so that it reads back just as it was written. */
type Stored = 'name' | 'text' | 'json' | 'integer' | 'bigint';

const columnName = (property: string): string =>
  property.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/**
 * Reads and writes one of Writegate's own tables, whose rows are objects of type `R`. Its columns are the
 * properties in snake case, and the migrations create them.
 */
export class OwnTable<R extends object> {
  readonly insert: Insert;
  readonly properties: (keyof R & string)[];
  readonly columnNames: readonly string[];

  constructor(
    readonly name: string,
    private readonly stored: { readonly [K in keyof R]-?: Stored },
  ) {
    this.properties = Object.keys(stored) as (keyof R & string)[];
    this.columnNames = this.properties.map(columnName);
    this.insert = new Insert(name, this.columnNames);
  }

  /** The parameters that insert these rows. */
  params(rows: readonly R[]): unknown[] {
    const params: unknown[] = [];
    for (const row of rows) {
      for (const property of this.properties) params.push(this.encode(property, row[property]));
    }
    return params;
  }

  async add(unit: UnitOfWork, rows: readonly R[]): Promise<void> {
    await unit.run(this.insert.run(unit, this.params(rows)));
  }

  /** `rest` follows the table's name: a WHERE clause, an order, a lock. */
  async select(unit: UnitOfWork, rest: string, params: readonly unknown[] = []): Promise<R[]> {
    const { rows } = await unit.query(`select ${this.columns} from ${this.name} ${rest}`, params);
    return rows.map((row) => this.read(row));
  }

  /** Hands over some properties of the rows that meet a condition, as they come. `onRow` must not use the unit. */
  async each<P extends keyof R & string>(
    unit: UnitOfWork,
    properties: readonly P[],
    where: Condition,
    onRow: (row: Pick<R, P>) => void,
  ): Promise<void> {
    const sql = `select ${properties.map(columnName).join(', ')} from ${this.name} where ${where.sql}`;
    await unit.each(sql, where.params, (row) => {
      const entries = properties.map((property, i) => [property, this.decode(property, row[i])]);
      onRow(Object.fromEntries(entries) as Pick<R, P>);
    });
  }

  /** Sets properties on the rows that meet a condition, and gives their number. */
  async update(unit: UnitOfWork, changes: Partial<R>, where: Condition): Promise<number> {
    const set = this.assignments(changes);
    const sql = `update ${this.name} set ${set.sql} where ${where.sql}`;
    const { count } = await unit.query(sql, [...set.params, ...where.params]);
    return count;
  }

  assignments(changes: Partial<R>): Condition {
    const properties = Object.keys(changes) as (keyof R & string)[];
    return {
      sql: properties.map((property) => `${columnName(property)} = ?`).join(', '),
      params: properties.map((property) => this.encode(property, changes[property])),
    };
  }

  /** Gives a property its own value in each of the rows that have these keys. */
  assignEach<P extends keyof R & string>(
    property: P,
    key: keyof R & string,
    keys: readonly unknown[],
    values: readonly R[P][],
  ): Condition {
    return {
      sql: `${columnName(property)} = case ${columnName(key)}${' when ? then ?'.repeat(keys.length)} end`,
      params: keys.flatMap((each, i) => [each, this.encode(property, values[i])]),
    };
  }

  /** Deletes the rows that meet a condition, and gives their number. */
  async remove(unit: UnitOfWork, where: Condition): Promise<number> {
    const { count } = await unit.query(`delete from ${this.name} where ${where.sql}`, where.params);
    return count;
  }

  get columns(): string {
    return this.columnNames.join(', ');
  }

  /** Turns a row that was selected with `columns` into an object. */
  read(row: readonly unknown[]): R {
    const record: Row = {};
    for (const [i, property] of this.properties.entries()) record[property] = this.decode(property, row[i]);
    return record as R;
  }

  private decode(property: keyof R, raw: unknown): unknown {
    const type = this.stored[property];
    if (raw === null || type === 'name' || type === 'text') return raw;
    return type === 'json' ? JSON.parse(raw as string) : Number(raw);
  }

  private encode(property: keyof R, value: unknown): unknown {
    if (value === undefined || value === null) return null;
    return this.stored[property] === 'json' ? JSON.stringify(value) : value;
  }
}

/** The condition that columns have these values. Properties that are undefined do not count. */
export function having(values: Row): Condition {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return {
    sql: given.map(([property]) => `${columnName(property)} = ?`).join(' and ') || '1 = 1',
    params: given.map(([, value]) => value),
  };
}

/** The condition that a column holds one of these values. */
export function anyOf({ dialect }: UnitOfWork, property: string, values: readonly unknown[]): Condition {
  return { sql: dialect.among(columnName(property)), params: [dialect.list(values)] };
}
