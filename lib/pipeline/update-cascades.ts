// An update of a column that a foreign key points to may make the database update the rows that point to it.
import { WritegateError } from '../schema/errors.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import { setOffBy } from '../tables/foreign-key-actions.js';
import { restartUnlessLocked } from '../tables/row-write.js';
import type { Table } from '../tables/table.js';
import { readAgain, type Watched } from './cascades.js';
import type { MadeUpdate, RowDraft } from './change.js';
import { assertOwnOutcome } from './foreign-rows.js';
import type { ObjectRead } from './object-read.js';
import type { RegisteredObject } from './registered-object.js';
import type { Stage } from './stage.js';
import { forConsequences, type WriteContext } from './write-context.js';

/** The part of an `ObjectWrite` that takes in changes which have been made. */
interface Write extends ObjectRead {
  forObject(registered: RegisteredObject, ctx: WriteContext): Stage<Write>;
  acceptMade(updates: readonly MadeUpdate[]): Stage<void>;
}

/** Saves drafts, and then judges and records whatever foreign keys have done in answer. */
export function saveWithCascades(
  write: Write,
  drafts: readonly RowDraft[],
  save: () => Stage<Row[]>,
): Stage<Row[]> {
  const columns = findChangedIndexColumns(write.table, drafts);
  return columns.length === 0 ? save() : saveWatching(write, drafts, columns, save);
}

/** A foreign key can point only to columns that have an index, so no other change needs a second look. */
function findChangedIndexColumns(
  { indexedColumns, storesVerbatim }: Table,
  drafts: readonly RowDraft[],
): string[] {
  if (!drafts[0]!.previous) return [];
  const changes = (name: string): boolean =>
    drafts.some(
      ({ previous, values }) => values[name] !== undefined && !sameValue(values[name], previous![name]),
    );
  // A trigger or a generated column can change what the update does not name.
  return indexedColumns.filter(({ name }) => !storesVerbatim || changes(name)).map(({ facts }) => facts.name);
}

function* saveWatching(
  write: Write,
  drafts: readonly RowDraft[],
  columns: readonly string[],
  save: () => Stage<Row[]>,
): Stage<Row[]> {
  const { core, unit, table } = write;
  if (setOffBy(yield* core.cascades.from(unit, table.name), columns).length === 0) return yield* save();
  restartUnlessLocked(drafts);
  const keys = drafts.map(({ previous }) => previous![table.key.name] as Key);
  const watched = yield* core.cascades.watchKeys(unit, table, keys, columns);
  const records = yield* save();
  yield* acceptUpdateCascades(write, watched, records);
  return records;
}

function assertWritable({ ctx: { writable }, registered }: Write, reached: string): void {
  if (!writable?.has(registered.name) || writable.has(reached)) return;
  const message = `A foreign key would carry this change into ${reached}, which is read-only here.`;
  throw new WritegateError('PERMISSION_DENIED', message, { object: reached });
}

/** `written` are the rows that the update itself stored. One that a foreign key reached as well is brought up to date. */
export function* acceptUpdateCascades(
  first: Write,
  watched: Watched,
  written: readonly Row[] = [],
): Stage<void> {
  const { key } = first.compiled;
  const writtenByKey = new Map(written.map((row) => [row[key], row]));
  for (const [registered, rows] of watched) {
    const asWritten = (row: Row): Row | undefined =>
      registered === first.registered ? writtenByKey.get(row[key]) : undefined;
    const write = yield* first.forObject(registered, forConsequences(first.ctx));
    const before = rows.map((row) => ({ ...row, ...asWritten(row) }));
    const { deleted, kept } = yield* readAgain(write.table, before);
    yield* assertOwnOutcome(write, { deleted, kept });
    if (deleted.length > 0) {
      const message = `A foreign key would change the key of a ${registered.name}, and a record keeps its key for good.`;
      throw new WritegateError('UNSUPPORTED_WRITE', message, { object: registered.name });
    }
    if (kept.some(({ previous, record }) => !sameValue(previous, record)))
      assertWritable(first, registered.name);
    yield* write.acceptMade(kept);
    for (const { record } of kept) {
      const own = asWritten(record);
      if (own) Object.assign(own, record);
    }
  }
}
