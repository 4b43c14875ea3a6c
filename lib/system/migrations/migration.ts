import type { UnitOfWork } from '../../db/unit-of-work.js';

/**
 * One change to Writegate's own tables. Once released it is never edited, and so it spells out its own
 * tables and columns instead of importing today's.
 *
 * It looks at the database and gives only the statements that are still needed, because MySQL commits at
 * each DDL statement and a killed `sync` may have done half. All migrations are planned before any is run,
 * so a table that is not there yet is one that an earlier migration will create.
 */
export type Migration = (unit: UnitOfWork) => Promise<string[]>;
