import type { ObjectWrite } from '../../pipeline/object-write.js';
import { lockKeys, pagesByKey, readerFor } from '../../pipeline/read-many.js';
import { findRecord } from '../../pipeline/read.js';
import { deleteRows, removeRows } from '../../records/delete.js';
import type { Key, Row } from '../../schema/row.js';
import type { Condition } from '../../tables/select.js';
import { chosenRows } from './chosen-rows.js';
import type { Builder } from './knex-internals.js';
import { byFilter, byKey } from './narrowing.js';
import { returned, returnsRows } from './results.js';
import type { Written } from './tables.js';

/** Runs a builder's delete through the pipeline, and gives what knex would. */
export async function guardedDelete(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
): Promise<unknown> {
  const { registered, table, compiled, ctx } = write;
  const one = byKey(write, builder, written);
  const wantsRows = returnsRows(write, builder);
  const keysWillDo =
    !wantsRows &&
    !ctx.expect &&
    table.hasNoUserTriggers &&
    registered.referrers.length + registered.extensions.length === 0;
  const where = !one && keysWillDo && byFilter(write, builder, written);
  if (where) return deleteWhere(write, where);

  const rows: Row[] = [];
  if (one) {
    const row = await findRecord(write, one.id, 'update', one.also);
    if (row) rows.push(row);
  } else {
    const chosen = await chosenRows(write, builder, written, []);
    for await (const page of pagesByKey(write, [...chosen.keys()], readerFor(write, {}))) rows.push(...page);
  }
  const keys = rows.map((row) => row[compiled.key] as Key);
  const asReturned = wantsRows ? await returned(write, builder, keys) : undefined;
  const vetoed = new Set((await deleteRows(write, rows)).map((row) => row[compiled.key]));
  return asReturned ? asReturned.filter((_, i) => !vetoed.has(keys[i])) : keys.length - vetoed.size;
}

/** Deletes a page at a time, holding nothing but keys, and gives the number of rows. */
async function deleteWhere(write: ObjectWrite, where: Condition): Promise<number> {
  let count = 0;
  for (const keys of await lockKeys(write, where)) {
    const vetoed = await removeRows(
      write,
      keys.map((key) => ({ [write.compiled.key]: key })),
    );
    count += keys.length - vetoed.length;
  }
  return count;
}
