// Adds formulas and summaries to stored rows, for whoever is shown them: a caller, a guard or an effect.
import { isRow, sameValue, type Key, type Row } from '../schema/row.js';
import type { Append } from '../tables/append.js';
import type { Change, Intent } from './change.js';
import type { ObjectCall } from './object-call.js';
import type { Overlay } from './overlay.js';
import { recordChanges } from './record.js';
import type { Stage } from './stage.js';
import { SummaryReader } from './summaries.js';
import type { CommittingCall } from './write-channel.js';

/** The summaries that have been read for the write that stored a row, so that they need not be read again. */
const readAlready = new WeakMap<Row, Row>();

export function rememberSummaries(row: Row, summaries: Row | undefined): void {
  if (summaries) readAlready.set(row, summaries);
}

/** Whole rows as records. With `mustBeCurrent`, they are locked, and a write will rest on their summaries. */
export function* completeRows(
  call: ObjectCall,
  rows: readonly Row[],
  mustBeCurrent = false,
  overlay?: Overlay,
): Stage<Row[]> {
  const { registered, compiled, hookContext } = call;
  const known = rows.map((row) => readAlready.get(row));
  const names = [...compiled.summaries.keys()].filter((name) =>
    known.some((each) => each?.[name] === undefined),
  );
  const keys = rows.map((row) => row[compiled.key] as Key);
  const found = yield* new SummaryReader(call, mustBeCurrent).read(registered, names, keys, overlay);
  return rows.map((row, i) => compiled.complete(row, { ...known[i], ...found[i] }, hookContext.now));
}

/** The record stage, in which extensions are given whole records. Those of a delete come whole, since their children have gone. */
export function recordWhole(
  call: CommittingCall,
  changes: readonly Change[],
  isAhead = false,
): Stage<Append[]> {
  const { registered, compiled, ctx } = call;
  const isShown =
    compiled.computed.size > 0 && registered.extensions.length > 0 && ctx.skipAutomations !== true;
  if (!isShown || changes[0]?.event === 'delete') return recordChanges(call, changes, isAhead);
  return (function* () {
    return yield* recordChanges(call, yield* completeChanges(call, changes), isAhead);
  })();
}

/** Both sides of a change are given the summaries as they are now. */
function* completeChanges(call: ObjectCall, changes: readonly Change[]): Stage<Change[]> {
  const { compiled, hookContext } = call;
  const records = yield* completeRows(
    call,
    changes.map(({ record }) => record),
    true,
  );
  return changes.map((change, i) => {
    const record = records[i]!;
    const previous = change.previous && compiled.complete(change.previous, record, hookContext.now);
    return { ...change, record, previous };
  });
}

export function namesComputed({ compiled }: ObjectCall, values: unknown): boolean {
  return isRow(values) && [...compiled.computed.keys()].some((name) => values[name] !== undefined);
}

/**
 * Gives the stored record, whole, to each update that expects a computed value or supplies one. A record that was
 * read can then be saved again with no warning about the values that it has not changed.
 */
export function* completeIntents(call: ObjectCall, intents: readonly Intent[]): Stage<Intent[]> {
  const isExpected = namesComputed(call, call.ctx.expect);
  const wanting = intents.filter(
    ({ previous, data }) => previous && (isExpected || namesComputed(call, data)),
  );
  const records = yield* completeRows(
    call,
    wanting.map(({ previous }) => previous!),
    call.isWrite,
  );
  const byIntent = new Map(wanting.map((intent, i) => [intent, records[i]!]));
  return intents.map((intent) => {
    const record = byIntent.get(intent);
    if (!record || !isRow(intent.data)) return { ...intent, record };
    const changed = Object.entries(intent.data).filter(([name, value]) => {
      const field = call.compiled.computed.get(name);
      // What reads the clock has moved on since it was read, through no doing of the caller's.
      return !field || !(field.readsClock || sameValue(value, record[name]));
    });
    return { ...intent, record, data: Object.fromEntries(changed) };
  });
}
