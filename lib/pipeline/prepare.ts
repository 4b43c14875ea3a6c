import { toProblem } from '../rules/draft.js';
import { REQUIRED } from '../rules/prepare.js';
import { WritegateError } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import { isDate, isRow, Refusal, sameValue, SqlValue, type Key, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { COLUMN_DEFAULT, DERIVED } from '../tables/table.js';
import { newId } from './ids.js';
import type { ObjectWrite } from './object-write.js';
import type { RowDraft } from './registered-object.js';

/** What a caller wants done to one row: an update of `previous`, or an insert if that is null. */
export interface Intent {
  readonly previous: Row | null;
  readonly data: unknown;
  /** Its place in the caller's batch. */
  readonly index?: number;
  /** The version of `previous`, if it was read with no lock. */
  readonly version?: string;
}

/** Prepares one row's values, and fits them to the columns that will hold them. */
export function prepareDraft(write: ObjectWrite, { previous, data, index, version }: Intent): RowDraft {
  const { compiled, table, ctx } = write;
  if (previous && ctx.expect !== undefined) assertExpected(write, previous);
  const draft: RowDraft = compiled.prepare(
    previous,
    data,
    write.hookContext,
    previous ? undefined : supplied(write),
  );
  const { values, problems } = draft;
  draft.index = index;
  draft.version = version;
  if (
    !previous &&
    values[compiled.key] == null &&
    problems.every(({ field }) => field !== compiled.key && field !== '_record')
  ) {
    problems.push(toProblem(compiled.key, REQUIRED));
    draft.unwritable = true;
  }
  for (const name of previous ? table.derived : []) if (values[name] === undefined) values[name] = DERIVED;
  if (values[compiled.key] === 0 && table.generatesKey && table.dialect.generatesKeyForZero)
    values[compiled.key] = COLUMN_DEFAULT;
  for (const extension of write.registered.extensions) extension.beforeValidate?.(draft, ctx);

  for (const name in values) {
    const column = table.columns.get(name);
    if (column && !column.codec.fit) continue;
    const isInvalid = problems.length > 0 && problems.some(({ field }) => field === name);
    if (!column) {
      if (!isInvalid) problems.push(table.unknownColumn(name, write.core.catalog.isFresh(table, write.unit)));
      draft.unwritable = true;
    } else if (!isInvalid && !(values[name] instanceof SqlValue)) {
      const fitted = table.fit(column, values[name], draft.now);
      if (fitted instanceof Refusal) problems.push(toProblem(name, fitted));
      else values[name] = fitted;
    }
  }
  return draft;
}

/** What an insert gets without asking: the table's own defaults, and a key. */
function supplied({ compiled, table }: ObjectWrite): Row | undefined {
  if (table.generatesKey || table.key.field!.definition.required) return table.defaults;
  const id = newId();
  return table.toKey(id) === undefined ? table.defaults : { ...table.defaults, [compiled.key]: id };
}

/** Under `enforce: 'report'`, a value that failed its check goes to the database as the caller gave it. */
export function passAsGiven({ compiled }: ObjectWrite, { values, reported }: RowDraft): void {
  for (const name of reported!) {
    const value = values[name];
    if (value === undefined || value === null || value instanceof SqlValue) continue;
    if (name === compiled.key || (typeof value === 'number' && compiled.fields.get(name)?.kind === 'text'))
      values[name] = String(value);
    else
      values[name] = SqlValue.asGiven(
        isDate(value) || typeof value !== 'object' ? value : JSON.stringify(value),
      );
  }
}

/** Marks what the table's own triggers have changed, so that it is judged as it now stands. */
export function noteRewrites({ table }: ObjectWrite, draft: RowDraft, stored: Row): void {
  for (const { name } of table.declared) {
    const expected =
      draft.values[name] === undefined ? (draft.previous ?? table.blank)[name] : draft.values[name];
    if (expected !== undefined && !(expected instanceof SqlValue) && !sameValue(expected, stored[name]))
      draft.values[name] = DERIVED;
  }
}

/** A caller's value as the record would hold it in that field, or a `Refusal`. */
export function asStored({ compiled, table }: ObjectWrite, name: string, given: unknown): unknown {
  const value = given instanceof SqlValue && given.sql === '?' ? given.bindings[0] : given;
  const checked = compiled.fields.get(name)?.check(value);
  if (checked === undefined) return value;
  return checked instanceof Refusal ? checked : table.fit(table.columns.get(name)!, checked);
}

export function assertExpected(write: ObjectWrite, stored: Row, expect = write.ctx.expect): void {
  const { table, registered } = write;
  if (!isRow(expect)) throw invalidInput(`expect must be an object of field values, not ${show(expect)}.`);
  for (const [field, expected] of Object.entries(expect)) {
    if (!Object.hasOwn(table.blank, field)) {
      throw invalidInput(
        `expect names ${show(field)}, which is not a field of ${registered.name}.${didYouMean(field, table.columns.keys())}`,
      );
    }
    if (expected === undefined)
      throw invalidInput(`expect.${field} is undefined. Use null to expect no value.`);
    const actual = stored[field];
    if (sameValue(expected, actual) || sameValue(asStored(write, field, expected), actual)) continue;
    const id = stored[write.compiled.key] as Key;
    const message = `${registered.name} ${id}: ${field} is ${show(actual)}, not ${show(expected)} as expected. Read it again.`;
    throw new WritegateError('CONFLICT', message, { object: registered.name, id, field, expected, actual });
  }
}
