// Trust what is proven, and read back the rest. What a write may leave unread or unlocked is chosen here alone.
import { Refusal, SqlValue, type Row } from '../schema/row.js';
import { listTrackedFields } from '../system/tracked-fields.js';
import { setsNothing, type RowWrite } from '../tables/row-write.js';
import { COLUMN_DEFAULT, type Table } from '../tables/table.js';
import type { RowDraft } from './change.js';
import { asStored } from './expect.js';
import type { ObjectCall } from './object-call.js';
import { pointsToItsKind, type RegisteredObject } from './registered-object.js';
import { writeChannel } from './write-channel.js';

/** Each can be switched off, so that specs can show that it changes no result, and a benchmark what it gains. */
export const SHORT_PATHS = [
  'skipReadBack',
  'oneStatement',
  'unlockedRead',
  'partialRead',
  'groupedUpdates',
] as const;

export type ShortPath = (typeof SHORT_PATHS)[number];

export interface Way {
  /**
   * - `readBack` writes the rows, reads them, and judges whatever the database has made of them.
   * - `predicted` writes them, and takes them to be stored as they were written.
   * - `predictedButKeys` does so too, and then judges the keys that the database has given them.
   * - `unseen` works out the defaults of new rows first, since a policy may then hide them.
   * - `oneStatement` writes one row and the rows that record it together, so it needs no transaction.
   */
  readonly name: 'readBack' | 'predicted' | 'predictedButKeys' | 'unseen' | 'oneStatement';
  readonly reason: string;
  /** Whether the database decides any of the values. */
  readonly hasUnknownValues: boolean;
  /** Whether updates that each have their own values may share a statement, in which the database picks their order. */
  readonly groupsUpdates: boolean;
}

/** The way to persist some rows, which are all inserts or all updates. */
export function chooseWay(
  call: ObjectCall,
  shortPaths: ReadonlySet<ShortPath>,
  rows: readonly (RowWrite & Pick<RowDraft, 'isProvisional' | 'remainder' | 'stored'>)[],
): Way {
  const { table, compiled } = call;
  const remainders = rows[0]!.stored && rows.map(({ remainder }) => remainder!);
  const unknown = findUnknownValues(call, remainders ?? rows);
  const way = (name: Way['name'], reason: string): Way => ({
    name,
    reason,
    hasUnknownValues: unknown.length > 0,
    groupsUpdates: table.hasNoKnownUserTriggers && shortPaths.has('groupedUpdates'),
  });

  if (remainders?.every(setsNothing)) return way('predicted', 'the rows were captured, and lack nothing');

  const mayNeedReading = unknown.length > 0 || !shortPaths.has('skipReadBack');
  const isInsert = !rows[0]!.previous && !remainders;
  if (table.facts.mayHideNewRows && table.storesVerbatim && isInsert && mayNeedReading) {
    return way('unseen', 'this role may be unable to read the new rows');
  }
  if (!shortPaths.has('skipReadBack')) return way('readBack', 'every row is to be read back');
  if (!table.storesVerbatim)
    return way('readBack', 'it is a view, has a generated column, or may have a trigger');

  const first = rows[0]!;
  if (first.isProvisional || (first.remainder && !first.stored))
    return way('readBack', 'the rows are written in two steps');
  const mayJoin = rows.length === 1 && table.dialect.supportsWritableCte && shortPaths.has('oneStatement');
  if (mayJoin && standsAlone(call, first) && unknown.every((name) => isUnjudged(call, first, name))) {
    return way('oneStatement', 'it is one row, and nothing that the database decides is judged');
  }
  if (unknown.length === 0) return way('predicted', 'every column keeps what it is given');
  if (isInsert && unknown.join() === compiled.key && rows.every((row) => isKeyReported(call, row))) {
    return way('predictedButKeys', 'the database decides only the keys');
  }
  return way('readBack', `the database decides ${unknown.join(', ')}`);
}

/** The columns whose stored values cannot be told from what is written. */
function findUnknownValues({ table }: ObjectCall, rows: readonly RowWrite[]): string[] {
  const unknown: string[] = [];
  let before: Row = {};
  for (const { previous, values } of rows) {
    if (!previous) {
      for (const name of table.needed) {
        if (values[name] === undefined && !unknown.includes(name)) unknown.push(name);
      }
    }
    for (const name in values) {
      const value = values[name] ?? null;
      // The rows of a batch share many of their values, and each need be asked about only once.
      if (value !== before[name] && !table.keeps(name, value) && !unknown.includes(name)) unknown.push(name);
    }
    before = values;
  }
  return unknown;
}

/** Whether an insert tells its row's key: the database reports one that it makes, but not one that it respells. */
function isKeyReported({ table }: ObjectCall, { values }: RowWrite): boolean {
  const { name } = table.key;
  return values[name] === COLUMN_DEFAULT || table.keeps(name, values[name] ?? null);
}

/** Whether a write makes a statement, and needs no other beside it. */
function standsAlone({ registered, table }: ObjectCall, row: RowWrite): boolean {
  if (registered.spansRecords) return false;
  if (row.previous) return !setsNothing(row);
  if (table.needsSequenceAdvanced && row.values[table.key.name] !== COLUMN_DEFAULT) return false;
  // An extension may have to be told that an earlier record with this key is gone.
  return (
    row.hasNewKey === true || !registered.extensions.some((extension) => extension.onDelete !== undefined)
  );
}

/**
 * Whether nothing needs a column's stored value before the commit. No rule looks at an undeclared column, and the
 * statement can hand a generated key to the history by itself. An extension is given whole rows, so it needs them all.
 */
function isUnjudged({ compiled, registered }: ObjectCall, { values }: RowWrite, name: string): boolean {
  if (registered.extensions.length > 0) return false;
  // A subscriber is told the key, and the message is made before the statement is sent.
  if (name === compiled.key && writeChannel.hasSubscribers) return false;
  if (name === compiled.key) return values[name] === COLUMN_DEFAULT && !compiled.judgesKey;
  return !compiled.fields.has(name);
}

/**
 * Whether the row for one update can be read with no lock. That pays only if the update then goes in one
 * statement, which must find the version that was read. Checking a lookup takes a lock, and so a transaction.
 */
export function mayReadUnlocked(call: ObjectCall, shortPaths: ReadonlySet<ShortPath>, patch: Row): boolean {
  if (!shortPaths.has('unlockedRead') || call.table.dialect.rowVersion === undefined) return false;
  if (call.registered.lookups.some(({ field }) => patch[field.name] != null)) return false;
  const values = checkDoubtfulValues(call, patch);
  if (!values) return false;
  return chooseWay(call, shortPaths, [{ previous: call.table.blank, values }]).name === 'oneStatement';
}

/** A column that keeps only some values can be asked only about one that has been checked. Undefined if one fails. */
function checkDoubtfulValues(call: ObjectCall, patch: Row): Row | undefined {
  let values = patch;
  for (const name in patch) {
    const given = patch[name] ?? null;
    if (typeof call.table.columns.get(name)?.codec.keeps !== 'function' || given instanceof SqlValue)
      continue;
    const checked = asStored(call, name, given);
    if (checked instanceof Refusal) return undefined;
    values = { ...values, [name]: checked };
  }
  return values;
}

/** Whether a delete's count proves that its rows are gone. A trigger could put one back, or change it instead. */
export function maySkipReadBackOfDelete({ table }: ObjectCall, shortPaths: ReadonlySet<ShortPath>): boolean {
  return table.hasNoUserTriggers && shortPaths.has('skipReadBack');
}

/** Whether a delete needs no more of its rows than their keys, since nothing judges them or is told of them. */
export function mayDeleteByKeysAlone(call: ObjectCall, shortPaths: ReadonlySet<ShortPath>): boolean {
  return call.registered.referrers.length === 0 && chooseColumns(call, shortPaths, {}) !== undefined;
}

/** The columns to read of the rows that get one patch, if a verdict rests on only some. Undefined means all. */
export function chooseColumns(
  call: ObjectCall,
  shortPaths: ReadonlySet<ShortPath>,
  patch: Row,
): string[] | undefined {
  const { table, compiled, registered, ctx } = call;
  const wantsWholeRows =
    registered.spansRecords ||
    // A row's parents must be known, since their summaries may be another tenant's.
    (call.hasScopes && registered.lookups.some(({ to }) => to.compiled.summaries.size > 0)) ||
    compiled.judgesDeletes ||
    registered.extensions.length > 0 ||
    ctx.expect !== undefined ||
    !table.storesVerbatim;
  if (wantsWholeRows || !shortPaths.has('partialRead')) return undefined;
  const written = Object.keys(patch).filter((name) => compiled.fields.has(name));
  // A stamp changes though no patch names it, and its history needs the value that it had.
  const stamps = listTrackedFields(compiled).filter((name) => compiled.fields.get(name)!.audit);
  return [...new Set([compiled.key, ...compiled.reads, ...written, ...stamps])];
}

/** Whether a write is proven to leave as they are the other records that were read for it, and its own summaries. */
export function changesOnlyItsRows(registered: RegisteredObject, table: Table): boolean {
  return table.hasNoUserTriggers && !pointsToItsKind(registered);
}
