import { createTables } from './001-create-tables.js';
import { addTableSchema } from './002-add-table-schema.js';
import { extendRuns } from './003-extend-runs.js';
import { indexRequests } from './004-index-requests.js';
import { addScopeMarks } from './005-add-scope-marks.js';
import { createIdempotencyKeys } from './006-create-idempotency-keys.js';
import type { Migration } from './migration.js';

/** In the order of their numbers. A new one goes at the end. */
export const MIGRATIONS: readonly Migration[] = [
  createTables,
  addTableSchema,
  extendRuns,
  indexRequests,
  addScopeMarks,
  createIdempotencyKeys,
];

/**
 * The format that the last migration leaves. A release refuses tables of a format above its own, so this
 * stays as it is while migrations only add what older releases can ignore, and old and new processes can
 * overlap in a deploy. Raise it with a migration that would break them.
 */
export const FORMAT = 1;
