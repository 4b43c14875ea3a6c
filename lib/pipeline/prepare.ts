// Stage 2, prepare: turns what a caller gave into the values to write, as their columns will hold them.
import { toProblem } from '../rules/draft.js';
import { REQUIRED } from '../rules/prepare.js';
import { isRow, Refusal, SqlValue } from '../schema/row.js';
import { COLUMN_DEFAULT, DERIVED } from '../tables/table.js';
import { prepareCaptured } from './captured.js';
import type { Intent, RowDraft } from './change.js';
import { assertExpected } from './expect.js';
import { makeKey } from './ids.js';
import type { ObjectCall } from './object-call.js';
import { checkGivenStamps, prepareStamped } from './scope-stamps.js';

export function prepare(call: ObjectCall, intent: Intent): RowDraft {
  const { previous, data, index, version, record, stored } = intent;
  if (previous) assertExpected(call, record ?? previous);
  const draft = prepareValues(call, intent);
  const { scope } = call;
  if (scope) checkGivenStamps(call, scope, draft, data);
  draft.index = index;
  draft.version = version;
  if (intent.lastState) draft.lastState = intent.lastState;
  for (const extension of call.registered.extensions) extension.beforeValidate?.(draft, call.ctx);
  fitToColumns(call, draft);
  if (previous) {
    // Only a fitted value can be compared with the stored one.
    call.compiled.countEdit(draft);
    if (!stored) markDerived(call, draft);
  }
  return draft;
}

function prepareValues(call: ObjectCall, intent: Intent): RowDraft {
  if (intent.stored) return prepareCaptured(call, intent);
  const { previous, data } = intent;
  return previous ? call.compiled.prepare(previous, data, call.hookContext) : prepareInsert(call, data);
}

function markDerived({ table }: ObjectCall, { values }: RowDraft): void {
  for (const name of table.derived) {
    if (values[name] === undefined) values[name] = DERIVED;
  }
}

function prepareInsert(call: ObjectCall, data: unknown): RowDraft {
  const { compiled, table, scope } = call;
  const { key } = compiled;
  const draft: RowDraft = scope
    ? prepareStamped(call, scope, data)
    : compiled.prepare(null, data, call.hookContext, table.defaults);
  const { values, problems } = draft;
  if (values[key] == null && isRow(data)) giveKey(call, draft);
  if (values[key] === 0 && table.generatesKey && table.dialect.generatesKeyForZero) {
    values[key] = COLUMN_DEFAULT;
  }
  if (values[key] == null && problems.every(({ field }) => field !== key && field !== '_record')) {
    problems.push(toProblem(key, REQUIRED));
    draft.unwritable = true;
  }
  return draft;
}

/** A new record gets a key from us, unless its caller must give one or the column cannot hold ours. */
function giveKey({ compiled, table }: ObjectCall, draft: RowDraft): void {
  const key = makeKey(compiled);
  if (key === undefined || table.toKey(key) === undefined) return;
  draft.values[compiled.key] = key;
  draft.hasNewKey = true;
}

/** Makes each value what its column would read back, or refuses it if the column cannot hold it. */
function fitToColumns(call: ObjectCall, draft: RowDraft): void {
  const { table } = call;
  const { values, problems } = draft;
  for (const name in values) {
    const column = table.columns.get(name);
    if (column && !column.codec.fit) continue;
    const isInvalid = problems.length > 0 && problems.some(({ field }) => field === name);
    if (!column) {
      if (!isInvalid) problems.push(table.unknownColumn(name, call.isTableFresh));
      draft.unwritable = true;
    } else if (!isInvalid && !(values[name] instanceof SqlValue)) {
      const fitted = table.fit(column, values[name], draft.now);
      if (fitted instanceof Refusal) problems.push(toProblem(name, fitted));
      else values[name] = fitted;
    }
  }
}
