// Pages of records, and counts of them.
import type { ObjectRead } from '../pipeline/object-read.js';
import { keyFor } from '../pipeline/read.js';
import { within } from '../pipeline/row-scope.js';
import { lookUp } from '../schema/look-up.js';
import { invalidInput, Is, oneOf, optionsChecker } from '../schema/options.js';
import { isRow, Refusal, sameValue, type Key, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { among, countRows, countValues } from '../tables/select.js';
import { SortedRows, type PlacedRow, type Position } from '../tables/sorted.js';
import { parseSort, type Sort } from './sort.js';
import { checkType, conditionForSelection, listFixed, SELECTION_OPTIONS, type Selection } from './where.js';

export interface ListOptions<R = Row> extends Selection<R> {
  readonly sort?: Sort<R>;
  /** The last record of the page before, or its id. */
  readonly after?: Key | Readonly<Row>;
  /** The default is 100. */
  readonly limit?: number;
  /** The order of the keys, which for generated keys is oldest first. With `sort`, it settles ties. */
  readonly order?: 'asc' | 'desc';
}

export const checkListOptions = optionsChecker<ListOptions>('the options', {
  ...SELECTION_OPTIONS,
  sort: {
    expected: "a field's name, or a list of them",
    accepts: (value) => Is.text.accepts(value) || Is.textList.accepts(value),
  },
  after: Is.anything,
  limit: Is.positiveCount,
  order: oneOf(['asc', 'desc']),
});

export const checkSelection = optionsChecker<Selection>('the options', SELECTION_OPTIONS);

/** A page of whole records, each with its position. It starts after `position`, if the options have no `after`. */
export async function readPage(
  read: ObjectRead,
  options: ListOptions,
  position?: Position,
): Promise<PlacedRow[]> {
  const { sort, order, after, limit = 100 } = options;
  const sorted = new SortedRows(read.table, parseSort(read.compiled, sort, order));
  const where = conditionForSelection(read, options);
  const start =
    after === undefined ? position && sorted.bindPosition(position) : await locate(read, sorted, after);
  const page = await read.unit.run(
    sorted.read({ where, after: start, limit, fixed: listFixed(read, options) }),
  );
  const records = await read.complete(page.map(({ row }) => row));
  return page.map((placed, i) => ({ row: records[i]!, position: placed.position }));
}

/** The record with a key, as far as it is sorted by, and its position. */
export async function findPlaced(
  read: ObjectRead,
  sorted: SortedRows,
  key: Key,
): Promise<PlacedRow | undefined> {
  const { unit, table, scope } = read;
  return unit.run(sorted.find(within(scope, among(table, table.key, [key]))));
}

/** Where a record was when it was read, or where the one with an id is now. */
async function locate(read: ObjectRead, sorted: SortedRows, after: Key | Row): Promise<unknown[]> {
  const { table, compiled } = read;
  const key = keyFor(read, isRow(after) ? after[compiled.key] : after);
  if (key === undefined) throw invalidInput(`after must be a record or its id, not ${show(after)}.`);
  const names = sorted.keys.slice(0, -1).map(({ name }) => name);
  if (names.length === 0) return sorted.bindValues([key]);

  const stored = await findPlaced(read, sorted, key);
  if (stored && (!isRow(after) || names.every((name) => sameValue(stored.row[name], after[name]))))
    return sorted.bindPosition(stored.position);
  if (!isRow(after)) {
    throw invalidInput(
      `There is no ${table.object.name} with the id ${show(after)} to go on from. As after, pass the last record itself.`,
    );
  }
  return sorted.bindValues([...names.map((name) => readSortValue(read, name, after[name])), key]);
}

function readSortValue(read: ObjectRead, name: string, value: unknown): unknown {
  const column = read.table.columns.get(name)!;
  if (value === undefined) throw invalidInput(`after has no ${name}, which is sorted by.`);
  const checked = checkType(read, column, value);
  const fitted = checked instanceof Refusal ? checked : read.table.fit(column, checked);
  if (fitted instanceof Refusal) throw invalidInput(`In after, ${name} ${fitted.reason}`);
  return fitted;
}

export async function count(read: ObjectRead, selection: Selection): Promise<number> {
  return countRows(read.unit, read.table, conditionForSelection(read, selection));
}

export function countBy(
  read: ObjectRead,
  field: string,
  selection: Selection,
): Promise<{ value: string | null; count: number }[]> {
  const { unit, table, compiled } = read;
  const column = table.columns.get(lookUp(compiled.fields, 'field', field).name)!;
  return countValues(unit, table.sql, column.sql, conditionForSelection(read, selection));
}
