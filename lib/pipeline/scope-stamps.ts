// A new record gets the values of its call's scope, and no write may give it others.
import { isRow, sameValue, SqlValue, type Row } from '../schema/row.js';
import type { RowDraft } from './change.js';
import { asStored } from './expect.js';
import type { ObjectCall } from './object-call.js';
import type { RowScope } from './row-scope.js';

/** A new record's data, with the scope's values where it has none of its own. */
export function withStamps<T>(scope: RowScope | undefined, data: T): T {
  if (!scope || !isRow(data)) return data;
  const stamped: Row = { ...data };
  for (const [name, stamp] of Object.entries(scope.stamps)) {
    const given = data[name];
    if (given == null || (given instanceof SqlValue && given.sql === 'default')) stamped[name] = stamp;
  }
  return stamped as T;
}

/** Prepares a new record with its stamps, which are kept even in readonly and system fields. */
export function prepareStamped(call: ObjectCall, scope: RowScope, data: unknown): RowDraft {
  const { compiled, hookContext, table } = call;
  const trusted = [...(hookContext.trusted ?? []), ...Object.keys(scope.stamps)];
  return compiled.prepare(null, withStamps(scope, data), { ...hookContext, trusted }, table.defaults);
}

/** Refuses a draft whose caller gave another value for a stamped field, even one that was stripped as readonly. */
export function checkGivenStamps(call: ObjectCall, scope: RowScope, draft: RowDraft, data: unknown): void {
  if (!isRow(data)) return;
  for (const name in scope.stamps) {
    const given = data[name];
    if (given === undefined || (given === null && !draft.previous)) continue;
    // What the database computes is checked once it has been stored.
    if (given instanceof SqlValue && given.sql !== '?') continue;
    checkStamp(scope, draft, name, asStored(call, name, given));
  }
}

/** Refuses a draft whose row has come to hold another value in a stamped field, by raw SQL or by a trigger. */
export function checkStoredStamps(scope: RowScope, draft: RowDraft, stored: Row): void {
  for (const name in scope.stamps) checkStamp(scope, draft, name, stored[name]);
}

function checkStamp({ stamps }: RowScope, draft: RowDraft, name: string, value: unknown): void {
  const { previous, problems } = draft;
  // A delete may clear a lookup in a row of another scope, which then keeps its own value.
  const expected = previous?.[name] === undefined ? stamps[name] : previous[name];
  if (sameValue(value, expected)) return;
  // Not even `enforce: 'report'` lets it through.
  draft.unwritable = true;
  if (problems.some(({ field }) => field === name)) return;
  const message = previous ? `${name} cannot be changed.` : `${name} is set for you, and cannot be chosen.`;
  problems.push({ field: name, code: 'field_locked', message });
}
