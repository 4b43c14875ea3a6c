import { execute, type Steps } from '../db/steps.js';
import type { Key } from '../schema/row.js';
import { among } from './select.js';
import type { Table } from './table.js';

/** Deletes rows by their keys, and gives the number that the database reports. */
export function* deleteByKeys(table: Table, keys: readonly Key[]): Steps<number> {
  const { sql, params } = among(table, table.key, keys);
  const { count } = yield* execute({ sql: `delete from ${table.sql} where ${sql}`, params });
  return count;
}
