import { isDate, isRow } from '../../schema/row.js';

export function bindJson(value: unknown): unknown {
  return isRow(value) && !('toPostgres' in value) && !('toSqlString' in value)
    ? JSON.stringify(value)
    : value;
}

export function bindSqlite(value: unknown): unknown {
  if (isDate(value) || typeof value === 'boolean') return Number(value);
  // sqlite3 would store a BigInt as NULL.
  if (typeof value === 'bigint') return String(value);
  return Array.isArray(value) ? JSON.stringify(value) : bindJson(value);
}
