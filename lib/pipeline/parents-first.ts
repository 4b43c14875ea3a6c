// A parent's own write locks the parent, and then reads or deletes its children. So a child's write must not lock the
// child and then wait for the parent. It looks for the parents with no lock, and locks them first.
import { execute } from '../db/steps.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import { inPages } from '../tables/chunks.js';
import { among, type Condition } from '../tables/select.js';
import { ANYTHING, listHeldLinks, type HeldLink, type MayChange } from './feeds.js';
import { findTargets, HeldRecords } from './held-records.js';
import type { ObjectCall } from './object-call.js';
import type { Link } from './registered-object.js';
import type { Stage } from './stage.js';

/** What is to be done to some rows. */
export interface Purpose {
  readonly event: 'update' | 'delete';
  /** What every row is given. Without it, any field may change. */
  readonly patch?: unknown;
  /** Rows that the same call will write. Their parents are locked in the same step, so that all are taken in order. */
  readonly incoming?: readonly unknown[];
  /** A lookup of the rows whose targets the call has locked already. */
  readonly reachedBy?: Link;
}

/** Whether the order of locks can matter to this call. */
export function locksParents({ registered, table, isWrite }: ObjectCall): boolean {
  return registered.spansRecords && isWrite && !table.dialect.hasSingleWriter;
}

/** Locks what a write to the rows that meet a condition will need. A row that moves meanwhile has its parent locked later. */
export function lockParentsFirst(call: ObjectCall, where: Condition, purpose: Purpose): Stage<HeldRecords> {
  return lockParents(call, [where], purpose);
}

/** The same, for the rows that have these keys. */
export function lockParentsOfKeys(
  call: ObjectCall,
  keys: readonly Key[],
  purpose: Purpose,
): Stage<HeldRecords> {
  const { table } = call;
  const pages = [...inPages(keys)].map((page) => among(table, table.key, page));
  return lockParents(call, pages, purpose);
}

function* lockParents(
  call: ObjectCall,
  conditions: readonly Condition[],
  purpose: Purpose,
): Stage<HeldRecords> {
  const { table } = call;
  const held = new HeldRecords();
  const links = listLinksToLock(call, purpose);
  if (links.length === 0) return held;

  const reader = table.reader([...new Set(links.map(({ link }) => link.field.name))]);
  const pointing: Row[] = [purpose.patch, ...(purpose.incoming ?? [])].filter(isRow);
  for (const where of conditions) {
    const sql = `select distinct ${reader.sql} from ${table.sql} where ${where.sql}`;
    const { rows } = yield* execute({ sql, params: where.params, keep: where.params.length === 1 });
    for (const row of rows) pointing.push(reader.read(row));
  }
  yield* held.hold(findTargets(links, pointing));
  return held;
}

function listLinksToLock(
  { registered, table }: ObjectCall,
  { event, patch, reachedBy }: Purpose,
): HeldLink[] {
  // Where a parent's write must lock its children to read them, it waits for any write to one, whatever that changes.
  const dependsOnPatch = isRow(patch) && !table.dialect.onlyLockingReadsAreCurrent;
  const mayChange: MayChange = dependsOnPatch ? (name) => patch[name] !== undefined : ANYTHING;
  return listHeldLinks(registered, event, mayChange).filter(({ link }) => link.field !== reachedBy?.field);
}
