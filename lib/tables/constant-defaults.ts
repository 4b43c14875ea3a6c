import type { ColumnFacts } from '../db/dialects/facts.js';
import { execute, type Steps } from '../db/steps.js';
import type { Row } from '../schema/row.js';
import type { Table } from './table.js';

const castDefault = ({ defaultSql, castType }: ColumnFacts): string => `cast(${defaultSql} as ${castType})`;

const known = new WeakMap<Table, Row>();

/** What a new row holds in each declared column that it is given nothing for. Those that the database computes are left out. */
export function* readConstantDefaults(table: Table): Steps<Row> {
  if (known.has(table)) return known.get(table)!;
  const constant = table.declared.filter(({ facts: { defaultSql, auto, derived } }) =>
    defaultSql === undefined ? !auto && !derived : !derived && !table.dialect.capture!.isComputed(defaultSql),
  );
  const defaults: Row = Object.fromEntries(constant.map(({ name }) => [name, null]));
  const given = constant.filter(({ facts }) => facts.defaultSql !== undefined);
  if (given.length > 0) {
    const reader = table.reader(given.map(({ name }) => name));
    const { selectDefault = castDefault } = table.dialect.capture!;
    const values = given.map(({ sql, facts }) => `${selectDefault(facts)} as ${sql}`);
    const { rows } = yield* execute({
      sql: `select ${reader.sql} from (select ${values.join(', ')}) defaults`,
      params: [],
    });
    Object.assign(defaults, reader.read(rows[0]!));
  }
  known.set(table, defaults);
  return defaults;
}
