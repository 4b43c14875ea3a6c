// Under a lax sql_mode, MySQL stores empty text for a value that is not in an enum, and for null in a column that
// takes none. A record shows an empty option as null, so reading the row back would pass it as cleared.
import { DatabaseError } from '../db/failures.js';
import { execute, type Steps } from '../db/steps.js';
import { findStateFields } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import type { RowWrite } from './row-write.js';
import { COLUMN_DEFAULT, DERIVED, type Column, type Table } from './table.js';

/** Throws, as a strict database would have, if one of these writes has left a state or an option as empty text. */
export function* assertNoneBlanked(
  table: Table,
  writes: readonly RowWrite[],
  records: readonly Row[],
): Steps<void> {
  for (const column of table.cached('choices', () => findChoiceColumns(table))) {
    for (const [i, write] of writes.entries()) {
      const record = records[i]!;
      if ((record[column.name] ?? '') !== '' || !mayBeBlanked(column, write)) continue;
      const { rows } = yield* execute({
        sql: `select 1 from ${table.sql} where ${table.key.sql} = ? and ${table.dialect.asText(column.sql)} = ''`,
        params: [table.encode(table.key, record[table.key.name])],
        lock: 'update',
        keep: false,
      });
      if (rows.length === 0) continue;
      const object = table.object.name;
      const message = `${object}: the column of ${column.name}, of type ${column.facts.type}, cannot hold the value that it was given.`;
      throw new DatabaseError({ code: 'CONSTRAINT_VIOLATION' }, message, { object, fields: [column.name] });
    }
  }
}

function findChoiceColumns({ declared, object }: Table): Column[] {
  const states = findStateFields(object);
  return declared.filter(({ name, field }) => field!.kind === 'option' || states.includes(name));
}

function mayBeBlanked({ name, facts }: Column, { previous, values }: RowWrite): boolean {
  const value = values[name];
  if (value === COLUMN_DEFAULT || value === DERIVED || (previous && value === undefined)) return false;
  if (value === undefined || value === null) return !facts.nullable;
  return facts.members !== undefined && !facts.members.includes('');
}
