// `engine.stateStats`. It reads the records a page at a time, and each page's history with it.
import { setImmediate } from 'node:timers/promises';
import type { ObjectRead } from '../pipeline/object-read.js';
import type { CompiledObject } from '../rules/compile.js';
import { asState, listStates, withTextStates } from '../rules/machines.js';
import { listOptionValues } from '../schema/field.js';
import { lookUp } from '../schema/look-up.js';
import { findMachines } from '../schema/object.js';
import { invalidInput, Is, optionsChecker } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { readMoves } from '../system/history-moves.js';
import { inPages, PAGE_SIZE } from '../tables/chunks.js';
import { findWhere } from '../tables/select.js';
import { Stays, type StateStats } from './stays.js';
import { conditionForSelection, SELECTION_OPTIONS, type Selection } from './where.js';

export interface StatsOptions<R = Row> extends Selection<R> {
  /** How many of the longest waiting records to give for each state. The default is 5. */
  readonly longest?: number;
}

const MOST_WAITING = 100;

/** Given 2,000 keys, PostgreSQL reads the whole of a history of 150,000 rows for each page. */
const KEYS_AT_ONCE = 250;

export const checkStatsOptions = optionsChecker<StatsOptions>('the options', {
  ...SELECTION_OPTIONS,
  longest: {
    expected: `a whole number from 0 to ${MOST_WAITING}`,
    accepts: (value) => Is.count.accepts(value) && (value as number) <= MOST_WAITING,
  },
});

/** An empty tally of a field's stays. */
export function openStays(
  { object, fields, stateFields }: CompiledObject,
  field: string,
  longest = 5,
): Stays {
  const { definition } = lookUp(fields, 'field', field);
  if (!stateFields.includes(field))
    throw invalidInput(`No machine or lifecycle governs ${field} of ${object.name}, so it has no states.`);
  const machines = findMachines(object).filter((machine) => machine.field === field);
  const states = machines.flatMap((machine) => listStates(withTextStates(machine)));
  return new Stays([...listOptionValues(definition), ...states], longest);
}

/** Adds some stored records, and their history, to a tally. */
export async function addStays(
  read: ObjectRead,
  stays: Stays,
  field: string,
  records: readonly Row[],
): Promise<void> {
  for (const page of inPages(records, KEYS_AT_ONCE)) {
    const keys = page.map((record) => record[read.compiled.key] as Key);
    await read.unit.run(readMoves(read.table, field, keys, (move) => stays.addMove(move)));
    for (const [i, record] of page.entries()) stays.addRecord(keys[i]!, asState(record[field]));
  }
}

export async function stateStats(
  read: ObjectRead,
  field: string,
  options: StatsOptions,
): Promise<StateStats[]> {
  const { unit, table, compiled } = read;
  const stays = openStays(compiled, field, options.longest);
  const where = conditionForSelection(read, options);
  const reader = table.reader([compiled.key, field]);
  let after: Key | undefined;
  do {
    const page = await unit.run(findWhere(table, where, { reader, after, limit: PAGE_SIZE }));
    await addStays(read, stays, field, page);
    after = page[PAGE_SIZE - 1]?.[compiled.key] as Key | undefined;
    // A synchronous driver would keep every other request waiting until the last page.
    if (after !== undefined) await setImmediate();
  } while (after !== undefined);
  return stays.report(read.hookContext.now);
}
