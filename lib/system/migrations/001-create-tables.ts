import type { Dialect } from '../../db/dialects/dialect.js';
import { planTable } from '../../tables/ddl.js';
import type { TableSpec } from '../../tables/table-spec.js';
import type { Migration } from './migration.js';

const META: TableSpec = {
  name: 'writegate_meta',
  columns: [
    { name: 'name', type: 'name' },
    { name: 'value', type: 'text' },
  ],
  primaryKey: ['name'],
};

const MARKS: TableSpec = {
  name: 'writegate_marks',
  columns: [
    { name: 'holder', type: 'name' },
    { name: 'object', type: 'name' },
  ],
  primaryKey: ['holder'],
};

const SEEDS: TableSpec = {
  name: 'writegate_seeds',
  columns: [
    { name: 'seed_key', type: 'name' },
    { name: 'row_key', type: 'name' },
    { name: 'record_id', type: 'name' },
    { name: 'hashes', type: 'text' },
  ],
  primaryKey: ['seed_key'],
  indexes: [{ columns: ['row_key'] }],
};

const IMPORTS: TableSpec = {
  name: 'writegate_imports',
  columns: [
    { name: 'id', type: 'name' },
    { name: 'object', type: 'name' },
    { name: 'status', type: 'text' },
    { name: 'historical', type: 'integer' },
    { name: 'actor_id', type: 'text' },
    { name: 'runner', type: 'text' },
    { name: 'counts', type: 'text' },
    { name: 'results', type: 'text' },
    { name: 'error', type: 'text' },
    { name: 'started_ms', type: 'bigint' },
    { name: 'updated_ms', type: 'bigint' },
  ],
  primaryKey: ['id'],
};

const IMPORT_STEPS: TableSpec = {
  name: 'writegate_import_steps',
  columns: [
    { name: 'job_id', type: 'name' },
    { name: 'step', type: 'integer' },
    { name: 'content', type: 'text' },
  ],
  primaryKey: ['job_id', 'step'],
};

const RUNS: TableSpec = {
  name: 'writegate_runs',
  columns: [
    { name: 'id', type: 'name' },
    { name: 'handler', type: 'name' },
    { name: 'status', type: 'name' },
    { name: 'due_ms', type: 'bigint' },
    { name: 'attempt', type: 'integer' },
    { name: 'lease', type: 'text' },
    { name: 'object', type: 'name' },
    { name: 'record_id', type: 'name' },
    { name: 'event_key', type: 'name' },
    { name: 'parent_id', type: 'text' },
    { name: 'depth', type: 'integer' },
    { name: 'payload', type: 'text' },
    { name: 'steps', type: 'text' },
    { name: 'result', type: 'text' },
    { name: 'error', type: 'text' },
    { name: 'continuation', type: 'text' },
    { name: 'created_ms', type: 'bigint' },
    { name: 'finished_ms', type: 'bigint' },
  ],
  primaryKey: ['id'],
  indexes: [
    { columns: ['status', 'due_ms', 'id'] },
    { columns: ['record_id'] },
    { columns: ['event_key', 'handler'], unique: true },
  ],
};

/** Where rows can be numbered without an index on the number, each write is spared that index. */
function buildHistorySpec(dialect: Dialect): TableSpec {
  const hasSequences = dialect.supportsUnindexedSequence;
  return {
    name: 'writegate_history',
    columns: [
      { name: 'id', type: hasSequences ? 'sequence' : 'bigincrements' },
      { name: 'record_id', type: 'name' },
      { name: 'object', type: 'name' },
      { name: 'field', type: 'name' },
      { name: 'from_state', type: 'text' },
      { name: 'to_state', type: 'text' },
      { name: 'actor_id', type: 'text' },
      { name: 'at_ms', type: 'bigint' },
      { name: 'source', type: 'text' },
      { name: 'detail', type: 'text' },
    ],
    primaryKey: hasSequences ? ['record_id', 'object', 'id'] : undefined,
    indexes: [{ columns: ['record_id', 'object'] }],
  };
}

export const createTables: Migration = async (unit) => {
  const statements: string[] = [];
  for (const table of [META, MARKS, SEEDS, IMPORTS, IMPORT_STEPS, RUNS, buildHistorySpec(unit.dialect)]) {
    statements.push(...(await planTable(unit, table)));
  }
  return statements;
};
