import type { Knex } from 'knex';
import type { ColumnFacts, TableFacts, TableName } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { Driver } from '../db/drivers/driver.js';
import { physicalName } from '../db/drivers/knex-pool.js';
import { DatabaseError, RUN_SYNC } from '../db/failures.js';
import { queryRows, type Steps } from '../db/steps.js';
import { WritegateError } from '../schema/errors.js';
import { columnOf, storedFields, type CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { askDriverZone, type Zone } from './codecs/driver-zone.js';
import { codecFor, undeclaredCodec } from './codecs/index.js';
import { describeTable } from './describe.js';
import { physicalColumn, physicalTable } from './table-spec.js';
import { findColumn, Table, type Column } from './table.js';
import { RouteSearch, type Claims } from './write-routes.js';

export interface TableSource {
  readonly knex: Knex;
  readonly driver: Driver;
}

/** Asks the database what an object's table is like, and gives each of its columns a codec. */
export function* openTable(source: TableSource, object: CheckedObject, claims: Claims): Steps<Table> {
  const facts = yield* describeObjectTable(source, object, claims);
  if (!facts) throw tableMissing(physicalTable(source.knex, object));
  return yield* buildTable(source, object, facts);
}

export function describeObjectTable(
  { knex, driver: { dialect } }: TableSource,
  object: CheckedObject,
  claims: Claims,
): Steps<TableFacts | undefined> {
  const name = physicalTable(knex, object);
  return describeTable(dialect, name, () => new RouteSearch(claims, dialect).passesOnTo(name));
}

export function* buildTable(
  { knex, driver }: TableSource,
  object: CheckedObject,
  facts: TableFacts,
): Steps<Table> {
  const { dialect } = driver;
  const name = physicalTable(knex, object);
  let zone: Zone | undefined;
  function* driverZone(): Steps<Zone> {
    zone ??= yield* askDriverZone(dialect);
    return zone;
  }
  const columns = new Map<string, Column>();
  const unclaimed = new Set(facts.columns);
  for (const field of storedFields(object).values()) {
    const wanted = physicalColumn(knex, object, field.name);
    const column = findColumn(dialect, facts, wanted);
    if (!column) {
      const message = `The table ${name.name} has no column ${wanted}.`;
      throw missing('COLUMN_MISSING', message, { table: name.name, column: wanted });
    }
    // Names that differ in the definition may be one after knex's mapping.
    if (!unclaimed.has(column)) {
      const message = `The column ${name.name}.${wanted} belongs to ${field.name} and to another field. Give each its own.`;
      throw new WritegateError('INVALID_CONFIG', message);
    }
    unclaimed.delete(column);
    if (column.isMissing) {
      const codec = { encode: String, keeps: false };
      columns.set(field.name, { name: field.name, sql: dialect.asText('null'), facts: column, field, codec });
      continue;
    }
    if (field.kind === 'key') assertUsableKey(name.name, facts, column);
    const sql = dialect.quote(column.name);
    const someValues = `select ${sql} from ${quoteTable(dialect, name)} where ${sql} is not null limit 100`;
    const sample = function* (): Steps<unknown[]> {
      return (yield* queryRows(someValues)).flat();
    };
    const codec = yield* codecFor({ field, column, sql, dialect, driverZone, sample });
    columns.set(field.name, { name: field.name, sql, facts: column, field, codec });
  }
  for (const column of unclaimed) {
    // A field that is kept in another column has taken this one's name, and the two must not be confused.
    const isNameTaken = columnOf(object, column.name) !== column.name;
    const nameInRecords = isNameTaken ? `${name.name}.${column.name}` : column.name;
    if (nameInRecords in Object.prototype || columns.has(nameInRecords)) continue;
    columns.set(nameInRecords, {
      name: nameInRecords,
      sql: dialect.quote(column.name),
      facts: column,
      field: undefined,
      codec: undeclaredCodec(column, driver),
    });
  }
  return new Table(object, name, facts, columns, {
    dialect,
    bind: (value) => driver.bind(value),
    physicalName: (given) => physicalName(knex, given),
  });
}

/** Rows are written by their key, so one that two rows can share would change both. */
function assertUsableKey(
  table: string,
  { indexes, isView }: TableFacts,
  { name, type, auto }: ColumnFacts,
): void {
  const isUnique = auto || isView || indexes.some(({ unique, columns }) => unique && columns.join() === name);
  if (isUnique && !/blob|binary|bytea/.test(type)) return;
  const fault = isUnique ? 'is binary' : 'has no unique index of its own';
  throw new WritegateError(
    'INVALID_CONFIG',
    `The key ${table}.${name} ${fault}. Name a unique column of text or integers in primaryKey.`,
  );
}

export function tableMissing({ name }: TableName): DatabaseError {
  return missing('TABLE_MISSING', `The table ${name} does not exist.`, { table: name });
}

function missing(code: 'TABLE_MISSING' | 'COLUMN_MISSING', message: string, details: Row): DatabaseError {
  return new DatabaseError({ code }, `${message} ${RUN_SYNC}`, details);
}
