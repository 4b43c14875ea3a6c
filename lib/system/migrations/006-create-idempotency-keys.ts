import { planTable } from '../../tables/ddl.js';
import type { TableSpec } from '../../tables/table-spec.js';
import type { Migration } from './migration.js';

const KEYS: TableSpec = {
  name: 'writegate_idempotency_keys',
  columns: [
    { name: 'key_hash', type: 'name' },
    { name: 'request_hash', type: 'text' },
    { name: 'record_id', type: 'text' },
    { name: 'expires_ms', type: 'bigint' },
  ],
  primaryKey: ['key_hash'],
  indexes: [{ columns: ['expires_ms'] }],
};

/** Lets a create be sent again safely. Older releases do not look at the table. */
export const createIdempotencyKeys: Migration = (unit) => planTable(unit, KEYS);
