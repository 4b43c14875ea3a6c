// A role may be allowed to add a row and not to read it, as with a form that anyone can send. Then nothing can be
// read back, so what the rules and the history need of the row is worked out before it is inserted.
import { DatabaseError } from '../db/failures.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { SqlValue, type Row } from '../schema/row.js';
import { cannotJudge } from './cannot-judge.js';
import { buildInsert, insertRows } from './insert-rows.js';
import type { RowWrite } from './row-write.js';
import { findByKeys } from './select.js';
import { SequenceFollower } from './sequence.js';
import { COLUMN_DEFAULT, type Column, type Table } from './table.js';

/** Inserts rows into a table that stores what it is given, and gives them as they are stored as far as that can be known. */
export async function insertUnseen(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
): Promise<Row[]> {
  // Most such tables do show a role its new rows, and a batch is far quicker in one statement.
  const together =
    rows.length > 1 && !table.facts.isUnreadable ? await tryTogether(unit, table, rows) : undefined;
  if (together) return together;
  const records: Row[] = [];
  for (const { values } of rows) records.push(await insertOne(unit, table, values));
  return records;
}

/** Gives undefined, and has written nothing, if a policy refuses or hides any row. */
async function tryTogether(
  unit: UnitOfWork,
  table: Table,
  rows: readonly RowWrite[],
): Promise<Row[] | undefined> {
  try {
    return await unit.savepoint(async () => {
      const records = await unit.run(findByKeys(table, (await unit.run(insertRows(unit, table, rows))).keys));
      if (records.includes(undefined))
        throw new DatabaseError({ code: 'PERMISSION_DENIED' }, 'A new row is hidden.');
      return records as Row[];
    });
  } catch (error) {
    if (error instanceof DatabaseError && error.code === 'PERMISSION_DENIED') return undefined;
    throw error;
  }
}

async function insertOne(unit: UnitOfWork, table: Table, given: Row): Promise<Row> {
  const { key } = table;
  const values = { ...given, ...(await evaluate(unit, table, given)) };
  const isDrawn = given[key.name] === COLUMN_DEFAULT;
  // What lets the key's column take a drawn number would let any other numbered column take the caller's.
  const setsOtherNumber = [...table.columns.values()].some(
    (column) =>
      column !== key && column.facts.auto && (given[column.name] ?? COLUMN_DEFAULT) !== COLUMN_DEFAULT,
  );
  // The key is null if the role may not use the sequence by itself. Then only the insert can tell it.
  if (isDrawn && (values[key.name] === null || setsOtherNumber)) {
    const { keys } = await unit.run(
      insertRows(unit, table, [{ previous: null, values: { ...values, [key.name]: COLUMN_DEFAULT } }]),
    );
    return (await unit.run(findByKeys(table, keys)))[0]!;
  }

  const params: unknown[] = [];
  await unit.query(
    buildInsert(table, values, params, isDrawn ? table.dialect.drawnKeys!.modifier : ''),
    params,
    false,
  );
  const sequence = new SequenceFollower(unit, table);
  if (!isDrawn) sequence.note([values[key.name]]);
  if (sequence.isBehind) await sequence.catchUp();

  const [stored] = table.facts.isUnreadable ? [] : await unit.run(findByKeys(table, [values[key.name]]));
  return stored ?? withoutReading(table, values);
}

/** The values of the declared fields that the database would compute. */
async function evaluate(unit: UnitOfWork, table: Table, values: Row): Promise<Row> {
  const computed = table.declared.filter(
    ({ name, facts }) =>
      values[name] instanceof SqlValue &&
      (name === table.key.name || !facts.auto || facts.defaultSql !== undefined),
  );
  if (computed.length === 0) return {};
  const params: unknown[] = [];
  const terms = computed.map((column) => {
    const value = values[column.name];
    const sql = value === COLUMN_DEFAULT ? defaultOf(table, column) : table.term(column, value, params);
    return `cast((${sql}) as ${column.facts.castType}) as ${column.sql}`;
  });
  const reader = table.reader(computed.map(({ name }) => name));
  const [row] = await unit.rows(
    `select ${reader.sql} from (select ${terms.join(', ')} offset 0) defaults`,
    params,
  );
  return reader.read(row!);
}

function defaultOf({ dialect, sql }: Table, { facts }: Column): string {
  return facts.defaultSql ?? dialect.drawnKeys!.next(sql, facts.name);
}

/** An undeclared column that the database has filled in is unknown, and reads as null. */
function withoutReading(table: Table, values: Row): Row {
  const doubtful = table.declared.find(({ name }) => !table.keeps(name, values[name] ?? null));
  if (doubtful) {
    const reason = `this role cannot read the new row, and the column of ${doubtful.name} may store something else than it was given.`;
    throw cannotJudge(table.object.name, reason);
  }
  const known = Object.entries(values).filter(([, value]) => !(value instanceof SqlValue));
  return { ...table.blank, ...Object.fromEntries(known) };
}
