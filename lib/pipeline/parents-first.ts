// A parent's own write locks the parent, and then reads or deletes its children. So a child's write must not lock the
// child and then wait for the parent. It looks for the parents with no lock, and locks them first.
import { execute } from '../db/steps.js';
import { isRow } from '../schema/row.js';
import type { Condition } from '../tables/select.js';
import { ANYTHING, listHeldLinks, type MayChange } from './feeds.js';
import { findTargets, HeldRecords } from './held-records.js';
import type { ObjectCall } from './object-call.js';
import type { Stage } from './stage.js';

/** What is to be done to some rows: they are deleted, or get one of these patches. None means that any field may change. */
export type Purpose = 'delete' | readonly unknown[];

/** Whether the order of locks can matter to this call. */
export function locksParents({ registered, table, isWrite }: ObjectCall): boolean {
  return registered.spansRecords && isWrite && !table.dialect.hasSingleWriter;
}

/** Locks what a write to the rows that meet a condition will need. A row that moves meanwhile has its parent locked later. */
export function* lockParentsFirst(call: ObjectCall, where: Condition, purpose: Purpose): Stage<HeldRecords> {
  const { registered, table } = call;
  const held = new HeldRecords();
  const patches = purpose === 'delete' ? [] : purpose.filter(isRow);
  const mayChange: MayChange =
    patches.length === 0 ? ANYTHING : (name) => patches.some((patch) => patch[name] !== undefined);
  const links = listHeldLinks(registered, purpose === 'delete' ? 'delete' : 'update', mayChange);
  if (links.length === 0) return held;

  const reader = table.reader([...new Set(links.map(({ link }) => link.field.name))]);
  const sql = `select distinct ${reader.sql} from ${table.sql} where ${where.sql}`;
  const { rows } = yield* execute({ sql, params: where.params, keep: where.params.length === 1 });
  yield* held.hold(findTargets(links, [...rows.map((row) => reader.read(row)), ...patches]));
  return held;
}
