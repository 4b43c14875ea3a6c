import { formatDecimal, parseDecimal } from '../schema/decimal.js';
import { holdsJson } from '../schema/object.js';
import { integerAsText, isDate, isRow, Refusal } from '../schema/row.js';
import { isStorableText } from '../rules/json-value.js';
import { didYouMean, show } from '../schema/wording.js';
import {
  compileFilter,
  equals,
  EVERY_ROW_HINT,
  invalidFilter,
  type FilterCallback,
} from '../tables/filter.js';
import { allOf, type Condition } from '../tables/select.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { valueCheck } from '../rules/field-checks.js';

/** Fields and the values that they must have, or a knex `where` callback. */
export type Where<R> = Partial<R> | FilterCallback;

const NO_ROW: Condition = { sql: '1 = 0', params: [] };

/** A caller's filter as a condition. Nothing that is empty or undefined in it can come to mean every row. */
export function conditionFor(read: ObjectRead, where: unknown): Condition {
  const { table } = read;
  if (typeof where === 'function')
    return compileFilter(read.core.database.knex, table, where as FilterCallback);
  if (!isRow(where))
    throw invalidFilter(table, `a filter must be an object or a knex callback, not ${show(where)}.`);
  if (Object.keys(where).length === 0) throw invalidFilter(table, `the filter is empty. ${EVERY_ROW_HINT}`);
  return allOf(Object.entries(where).map(([name, value]) => fieldCondition(read, name, value)));
}

function fieldCondition({ table, compiled }: ObjectRead, name: string, value: unknown): Condition {
  if (compiled.computed.has(name)) {
    throw invalidFilter(table, `the filter names ${name}, which is computed, and so has no column.`);
  }
  if (!Object.hasOwn(table.blank, name)) {
    throw invalidFilter(
      table,
      `the filter names ${show(name)}, which is not a field.${didYouMean(name, Object.keys(table.blank))}`,
    );
  }
  if (value === null) return equals(table, name, null);
  const column = table.columns.get(name)!;
  const { field } = column;
  if (value === undefined || typeof value === 'function' || (typeof value === 'object' && !isDate(value))) {
    throw invalidFilter(
      table,
      `the filter's ${name} is ${show(value)}. Give one value, or null, or use a knex callback.`,
    );
  }
  if (!field) return equals(table, name, value);
  if (holdsJson(field.kind)) {
    throw invalidFilter(table, `${name} holds JSON, which only a knex callback can filter by.`);
  }
  // Only the type is checked: rows may hold what today's schema would refuse, and be wanted for that reason.
  const kind = field.kind === 'option' ? 'text' : field.kind;
  if (typeof value === 'string' && !isStorableText(value)) return NO_ROW;
  const takesIntegers = field.kind === 'option' || compiled.stateFields.includes(name);
  const given = takesIntegers ? integerAsText(value) : value;
  const checked = valueCheck({ ...field, kind, definition: { type: 'text' } })(given);
  if (checked instanceof Refusal) throw invalidFilter(table, `in the filter, ${name} ${checked.reason}`);
  // A text column holds a decimal with all of its field's places.
  const isDecimal = kind === 'decimal' && checked !== null;
  const spelt = isDecimal ? formatDecimal(parseDecimal(checked as string)!, field.definition.scale) : checked;
  const fitted = table.fit(column, spelt);
  return fitted instanceof Refusal || fitted === null ? NO_ROW : equals(table, name, fitted);
}
