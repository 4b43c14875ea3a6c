// Finds the records that point to others, which must be known before those others can be deleted.
import type { Lock } from '../db/steps.js';
import { keysIn } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockParentsFirst, locksParents } from '../pipeline/parents-first.js';
import type { Link } from '../pipeline/registered-object.js';
import type { Stage } from '../pipeline/stage.js';
import type { Key, Row } from '../schema/row.js';
import { latest } from '../system/history.js';
import { pointsToAny } from '../tables/children.js';
import { inPages, PAGE_SIZE } from '../tables/chunks.js';
import { containsAny } from '../tables/filter.js';
import { findWhere, type Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { assertNoUnseenReferrers } from './unseen-referrers.js';

/** A list is searched as text, with one test for each key. */
const KEYS_PER_SCAN = 200;

/** Gives the rows that point to any of these keys through one lookup. `excludeNewReferrers` must come first. */
export function* referringRows(write: ObjectWrite, link: Link, keys: readonly Key[]): Stage<Row[]> {
  const { unit } = write;
  const { from, field } = link;
  const table = yield* write.core.catalog.table(unit, from.compiled.object);
  const isList = field.kind === 'references';
  const wanted = new Set(keys.map(String));
  // The text of a list may hold a key as a part of another.
  const pointsToOne = (row: Row): boolean =>
    !isList || keysIn(row[field.name]).some((key) => wanted.has(String(key)));

  const lock = lockFor(table, link);
  const found = new Map<unknown, Row>();
  const isUnseen = (row: Row): boolean => pointsToOne(row) && !found.has(row[from.compiled.key]);
  for (const page of inPages(keys, isList ? KEYS_PER_SCAN : PAGE_SIZE)) {
    const where = mayPointTo(table, link, page);
    if (!where) continue;
    if (from.spansRecords) yield* lockOtherParents(write, link, where);
    const rows = yield* findWhere(table, where, { lock });
    for (const row of rows.filter(pointsToOne)) found.set(row[from.compiled.key], row);
    yield* assertNoUnseenReferrers(write, link, table, where, isUnseen);
  }
  return [...found.values()];
}

/** The rows that a delete will clear or take along may have other parents, which come before them. */
function* lockOtherParents(write: ObjectWrite, link: Link, where: Condition): Stage<void> {
  const { deleteBehavior } = link.field.definition;
  if (deleteBehavior !== 'cascade' && deleteBehavior !== 'set_null') return;
  const children = yield* write.forObject(link.from);
  if (!locksParents(children)) return;
  const purpose =
    deleteBehavior === 'cascade'
      ? ({ event: 'delete' } as const)
      : ({ event: 'update', patch: { [link.field.name]: null } } as const);
  yield* lockParentsFirst(children, where, { ...purpose, reachedBy: link });
}

/** Rows that only restrict a delete will not be written, and the role may have no right to lock them. */
function lockFor({ dialect }: Table, { field }: Link): Lock {
  const { deleteBehavior } = field.definition;
  if (deleteBehavior === 'cascade') return 'delete';
  if (deleteBehavior === 'set_null') return 'update';
  return latest(dialect);
}

function mayPointTo(table: Table, { field }: Link, keys: readonly Key[]): Condition | undefined {
  if (field.kind === 'references') {
    return containsAny(
      table,
      field.name,
      keys.map((key) => JSON.stringify(String(key)).slice(1, -1)),
    );
  }
  return pointsToAny(table, field.name, keys);
}
