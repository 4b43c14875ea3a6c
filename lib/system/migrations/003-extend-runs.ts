import type { ColumnSpec, Dialect } from '../../db/dialects/dialect.js';
import { boundedName } from '../../tables/ddl.js';
import type { Migration } from './migration.js';

const RUNS = 'writegate_runs';
const IS_UNFINISHED = "status in ('queued', 'running')";

const COLUMNS: readonly ColumnSpec[] = [
  { name: 'order_key', type: 'name' },
  { name: 'turn', type: 'text' },
  { name: 'started_ms', type: 'bigint' },
  { name: 'tries', type: 'text' },
  { name: 'is_slow', type: 'integer' },
  { name: 'deleted_id', type: 'name' },
];

const BY_LINE = 'writegate_runs_by_line';
const BY_RECORD = 'writegate_runs_by_record';
const BY_RECORD_UNSORTED = boundedName(`${RUNS}_record_id`, [RUNS, ['record_id'], false]);

const NUMBER_BY_ID =
  `update ${RUNS} set sequence_number = ranked.n ` +
  `from (select id, row_number() over (order by id) as n from ${RUNS} where ${IS_UNFINISHED}) ranked ` +
  `where ranked.id = ${RUNS}.id`;

/** Puts the unfinished runs in order too. The index comes last, since it marks this as done. */
function planLines(dialect: Dialect, hasHiddenNumbers: boolean): string[] {
  // Every index ends in the hidden number by itself.
  const columns = hasHiddenNumbers ? 'order_key, handler' : 'order_key, handler, sequence_number';
  const where = dialect.supportsPartialIndexes ? ' where order_key is not null' : '';
  // Rows that were there have been numbered as they lie on the disk, which need not be the order of their ids.
  const renumbering = dialect.supportsUnindexedSequence ? [NUMBER_BY_ID] : [];
  return [
    ...renumbering,
    `update ${RUNS} set order_key = record_id where ${IS_UNFINISHED}`,
    `create index ${BY_LINE} on ${RUNS} (${columns})${where}`,
  ];
}

/** Lets runs keep their order and their tries, and lets a record's latest runs be read without sorting them all. */
export const extendRuns: Migration = async (unit) => {
  const { dialect, rows } = unit;
  const spellType = await dialect.columnTypes(rows, { name: RUNS });
  const facts = await unit.run(dialect.describe({ name: RUNS }));
  const hasColumn = (name: string): boolean => facts?.columns.some((column) => column.name === name) ?? false;
  const hasIndex = (name: string): Promise<boolean> => dialect.hasIndex(rows, RUNS, name);
  const hasHiddenNumbers = dialect.insertId?.rowNumber !== undefined;

  const statements: string[] = [];
  for (const column of COLUMNS) {
    if (hasColumn(column.name)) continue;
    statements.push(`alter table ${RUNS} add column ${column.name} ${spellType(column)}`);
  }
  if (!hasHiddenNumbers && !hasColumn('sequence_number')) {
    const type = spellType({ name: 'sequence_number', type: 'sequence' });
    const key = dialect.supportsUnindexedSequence ? '' : ' unique';
    statements.push(`alter table ${RUNS} add column sequence_number ${type}${key}`);
  }
  if (!(await hasIndex(BY_LINE))) statements.push(...planLines(dialect, hasHiddenNumbers));
  const isSorted = await hasIndex(BY_RECORD);
  if (!isSorted) statements.push(`create index ${BY_RECORD} on ${RUNS} (record_id, id)`);
  // Until the new index is there, the first migration sees to it that the old one is.
  if (!isSorted || (await hasIndex(BY_RECORD_UNSORTED))) {
    statements.push(dialect.dropIndex(BY_RECORD_UNSORTED, { name: RUNS }));
  }
  return statements;
};
