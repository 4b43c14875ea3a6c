// Finds out, in one short statement, whether a table's columns are still as they were read.
import type { TableFacts } from '../db/dialects/facts.js';
import { execute, type Steps } from '../db/steps.js';
import type { Table } from './table.js';

/** For each table, the stamps that its columns have been seen to match. Tenants' tables may each have their own. */
const matchingStamps = new WeakMap<Table, Set<string>>();

export function* isAltered(table: Table): Steps<boolean> {
  const { dialect, name } = table;
  const { sql, params } = dialect.columnsStamp(name);
  const stamp = JSON.stringify((yield* execute({ sql, params })).rows);
  const matching = matchingStamps.get(table) ?? new Set();
  if (matching.has(stamp)) return false;

  const facts = yield* dialect.describe(name);
  if (!facts || listColumns(table, facts) !== listColumns(table, table.facts)) return true;
  matchingStamps.set(table, matching.add(stamp));
  return false;
}

/** The names and types of the columns that a write to the object can touch. */
function listColumns({ object, declared }: Table, { columns }: TableFacts): string {
  const takesAny = object.additionalFields === true || object.enforce === 'report';
  const touched = columns.filter(({ name }) => takesAny || declared.some(({ facts }) => facts.name === name));
  return touched
    .map(({ name, type }) => `${name} ${type}`)
    .sort()
    .join();
}
