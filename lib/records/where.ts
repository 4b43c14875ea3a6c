// A caller's `where` and `search` as a condition in SQL.
import type { ObjectRead } from '../pipeline/object-read.js';
import { within } from '../pipeline/row-scope.js';
import { valueCheck } from '../rules/field-checks.js';
import { isOrdered, parseTests, type ParsedTest } from '../rules/filter.js';
import { isStorableText } from '../rules/json-value.js';
import { formatDecimal, parseDecimal } from '../schema/decimal.js';
import { messageOf } from '../schema/errors.js';
import { isTextType } from '../db/dialects/facts.js';
import { holdsJson, listSearchable } from '../schema/object.js';
import { Is, type OptionTypes } from '../schema/options.js';
import { integerAsText, isDate, isRow, Refusal, type Row } from '../schema/row.js';
import type { FieldTests } from '../schema/summary.js';
import { didYouMean, show } from '../schema/wording.js';
import { UUID } from '../tables/codecs/index.js';
import { beyond } from '../tables/compare.js';
import {
  compileFilter,
  equals,
  EVERY_ROW_HINT,
  invalidFilter,
  type FilterCallback,
} from '../tables/filter.js';
import { containsWords } from '../tables/search.js';
import { allOf, among, anyOf, type Condition } from '../tables/select.js';
import type { Column, Table } from '../tables/table.js';

/** For each field, the value that it must have. Or a knex `where` callback. */
export type WriteWhere<R> = Partial<R> | FilterCallback;

/** For each field, the value that it must have or the tests that it must pass. Or a knex `where` callback. */
export type Where<R> =
  | { readonly [K in keyof R]?: R[K] | FieldTests<Exclude<R[K], undefined>, NonNullable<R[K]>> }
  | FilterCallback;

/** Which records a list or a count is of. Left out, it is all of them. */
export interface Selection<R = Row> {
  readonly where?: Where<R>;
  /** Words that must each be somewhere in the searchable fields, in any case. */
  readonly search?: string;
}

const LONGEST_SEARCH = 200;

export const SELECTION_OPTIONS: OptionTypes<Selection> = {
  where: Is.anything,
  search: {
    expected: `text of up to ${LONGEST_SEARCH} characters`,
    accepts: (value) => typeof value === 'string' && value.length <= LONGEST_SEARCH && isStorableText(value),
  },
};

const NOT_HELD = Symbol('a value that no row holds');

const INEQUALITIES = { $gt: '>', $gte: '>=', $lt: '<', $lte: '<=' } as const;

/** The condition that a row is in the call's scope and in a selection. */
export function conditionForSelection(read: ObjectRead, { where, search }: Selection): Condition {
  const words = search?.match(/\S+/g);
  const conditions = [
    where === undefined ? undefined : conditionFor(read, where),
    words ? searchCondition(read, words) : undefined,
  ];
  return within(read.scope, allOf(conditions));
}

/** The fields that the scope and a filter hold to one value each. Undefined if the filter does anything else. */
export function listFixed(read: ObjectRead, { where = {} }: Selection): string[] | undefined {
  if (typeof where === 'function') return undefined;
  const tests = parseWhere(read, where);
  if (!tests.every(({ test }) => test.operator === '$in' && test.values.length === 1)) return undefined;
  return [...Object.keys(read.scope?.values ?? {}), ...Object.keys(where)];
}

function searchCondition({ table }: ObjectRead, words: readonly string[]): Condition {
  const fields = listSearchable(table.object);
  if (fields.length === 0) throw invalidFilter(table, 'none of its stored fields is searchable.');
  return containsWords(table, fields, words);
}

/**
 * The filter of a write takes no tests. A value often comes from a request, where `{ "$ne": null }` in its place would
 * otherwise reach every row.
 */
export function conditionForWrite(write: ObjectRead, where: unknown): Condition {
  const tested = isRow(where) ? Object.keys(where).find((name) => isRow(where[name])) : undefined;
  if (tested === undefined) return conditionFor(write, where);
  throw invalidFilter(
    write.table,
    `the filter of a write must give ${show(tested)} one value, or null. For other tests, use a knex callback.`,
  );
}

/** A caller's filter as a condition. Nothing that is empty or undefined in it can come to mean every row. */
function conditionFor(read: ObjectRead, where: unknown): Condition {
  const { table } = read;
  if (typeof where === 'function')
    return compileFilter(read.core.database.knex, table, where as FilterCallback);
  if (!isRow(where))
    throw invalidFilter(table, `a filter must be an object or a knex callback, not ${show(where)}.`);
  if (Object.keys(where).length === 0) throw invalidFilter(table, `the filter is empty. ${EVERY_ROW_HINT}`);

  const tests = parseWhere(read, where);
  return allOf(tests.map(({ column, test }) => toCondition(table, column, test)));
}

interface ColumnTest {
  readonly column: Column;
  readonly test: ParsedTest;
}

function parseWhere(read: ObjectRead, where: Readonly<Row>): ColumnTest[] {
  return Object.entries(where).flatMap(([name, given]) => parseField(read, name, given));
}

function parseField(read: ObjectRead, name: string, given: unknown): ColumnTest[] {
  const { table, compiled } = read;
  if (compiled.computed.has(name)) {
    throw invalidFilter(table, `the filter names ${name}, which is computed, and so has no column.`);
  }
  if (!Object.hasOwn(table.blank, name)) {
    const hint = didYouMean(name, compiled.fields.keys());
    throw invalidFilter(table, `the filter names ${show(name)}, which is not a field.${hint}`);
  }
  const column = table.columns.get(name)!;
  try {
    const hasOrder = !column.field || isOrdered(column.field);
    const tests = parseTests(name, hasOrder, given, (operand) => readOperand(read, column, operand));
    return tests.map((test) => ({ column, test }));
  } catch (error) {
    throw invalidFilter(table, `the filter ${messageOf(error)}`);
  }
}

function readOperand(read: ObjectRead, column: Column, value: unknown): unknown {
  const { name, field } = column;
  if (value === null) return null;
  if (value === undefined || typeof value === 'function' || (typeof value === 'object' && !isDate(value)))
    throw new Error(`gives ${name} ${show(value)}. Give one value, or null, or use a knex callback.`);
  if (!field) return value;
  if (holdsJson(field.kind)) throw new Error(`names ${name}, whose JSON only a knex callback can test.`);
  // Such text is no mistake, but no row holds it.
  if (typeof value === 'string' && !isStorableText(value) && !isOrdered(field)) return NOT_HELD;
  const checked = checkType(read, column, value);
  if (checked instanceof Refusal) throw new Error(`cannot match: ${name} ${checked.reason}`);
  return checked;
}

/** Only the type is checked: rows may hold what today's schema would refuse, and be wanted for that reason. */
export function checkType({ compiled }: ObjectRead, column: Column, value: unknown): unknown {
  const field = column.field!;
  const kind = field.kind === 'option' ? 'text' : field.kind;
  const takesIntegers = field.kind === 'option' || compiled.stateFields.includes(field.name);
  const given = takesIntegers ? integerAsText(value) : value;
  const checked = valueCheck(
    { ...field, kind, definition: { type: 'text' } },
    field.kind === 'option',
  )(given);
  if (kind !== 'decimal' || typeof checked !== 'string') return checked;
  // A text column holds a decimal with all of its field's places.
  return formatDecimal(parseDecimal(checked)!, field.definition.scale);
}

function toCondition(table: Table, column: Column, test: ParsedTest): Condition {
  if ('bound' in test) return beyond(table, column, INEQUALITIES[test.operator], test.bound);
  const held = test.values.flatMap((value) => listAsHeld(table, column, value));
  const hasNull = test.values.includes(null);
  // An option that outside SQL has set to empty text is read as null.
  if (hasNull && column.field?.kind === 'option' && isTextType(column.facts.type)) held.push('');
  const isListed = held.length > 0 ? among(table, column, held) : anyOf([]);
  const isNull = equals(table, column.name, null);
  if (test.operator === '$in') return hasNull ? anyOf([isListed, isNull]) : isListed;
  // In SQL a null is not "not in" any list, so that is said apart.
  const isOther = { sql: `not (${isListed.sql})`, params: isListed.params };
  return hasNull ? allOf([isOther, { sql: `not (${isNull.sql})`, params: [] }]) : anyOf([isOther, isNull]);
}

/** A value as its column would hold it, unless it is null or the column cannot. */
function listAsHeld(table: Table, column: Column, value: unknown): unknown[] {
  if (value === null || value === NOT_HELD) return [];
  const fitted = table.fit(column, value);
  if (fitted instanceof Refusal || fitted === null) return [];
  return isOfColumnType(column, String(table.encode(column, fitted))) ? [fitted] : [];
}

/** To compare a column with text that is not of its type is an error on PostgreSQL, and neither true nor false on MariaDB. */
function isOfColumnType({ facts }: Column, text: string): boolean {
  if (facts.type === 'uuid') return UUID.test(text);
  return facts.members === undefined || facts.castType === undefined || facts.members.includes(text);
}
