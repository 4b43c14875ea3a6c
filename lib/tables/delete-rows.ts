import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Key } from '../schema/row.js';
import { among } from './select.js';
import type { Table } from './table.js';

/** Deletes rows by their keys, and gives the number that the database reports. */
export async function deleteByKeys(unit: UnitOfWork, table: Table, keys: readonly Key[]): Promise<number> {
  const { sql, params } = among(table, table.key, keys);
  const { count } = await unit.query(`delete from ${table.sql} where ${sql}`, params);
  return count;
}
