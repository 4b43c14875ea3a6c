import { mayDeleteByKeysAlone } from '../../pipeline/choose-way.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { lockKeys, pagesByKey, readerFor } from '../../pipeline/read-many.js';
import { findRecord } from '../../pipeline/read.js';
import { within } from '../../pipeline/row-scope.js';
import { deleteRows, removeRows } from '../../records/delete.js';
import type { Key, Row } from '../../schema/row.js';
import type { Condition } from '../../tables/select.js';
import { chosenRows } from './chosen-rows.js';
import type { Builder } from './knex-internals.js';
import { byFilter, byKey } from './narrowing.js';
import { returned, returnsRows } from './results.js';
import { assertNoneForeign, assertNotForeign } from './scoped-writes.js';
import type { Written } from './tables.js';

/** Runs a builder's delete through the pipeline, and gives what knex would. */
export async function guardedDelete(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
): Promise<unknown> {
  const { compiled } = write;
  const one = byKey(write, builder, written);
  const wantsRows = returnsRows(write, builder);
  const where = !one && !wantsRows && (await needsOnlyKeys(write)) && byFilter(write, builder, written);
  if (where) return deleteWhere(write, where);

  const rows: Row[] = [];
  if (one) {
    const row = await findRecord(write, one.id, 'delete', one.also);
    if (row) rows.push(row);
    else await assertNotForeign(write, one);
  } else {
    const chosen = await chosenRows(write, builder, written, { event: 'delete' });
    for await (const page of pagesByKey(write, [...chosen.keys()], readerFor(write, {}))) rows.push(...page);
  }
  const keys = rows.map((row) => row[compiled.key] as Key);
  const asReturned = wantsRows ? await returned(write, builder, keys) : undefined;
  const vetoed = new Set((await deleteRows(write, rows)).map((row) => row[compiled.key]));
  return asReturned ? asReturned.filter((_, i) => !vetoed.has(keys[i])) : keys.length - vetoed.size;
}

/** Whether nothing can follow from deleting a row but that it is gone, so that each page can go by itself. */
async function needsOnlyKeys(write: ObjectWrite): Promise<boolean> {
  const { core, unit, table } = write;
  return (
    mayDeleteByKeysAlone(write, core.shortPaths) &&
    (await unit.run(core.cascades.from(unit, table.name))).length === 0
  );
}

/** Deletes a page at a time, holding nothing but keys, and gives the number of rows. */
async function deleteWhere(write: ObjectWrite, where: Condition): Promise<number> {
  await assertNoneForeign(write, where);
  let count = 0;
  for (const keys of await lockKeys(write, within(write.scope, where))) {
    const vetoed = await removeRows(
      write,
      keys.map((key) => ({ [write.compiled.key]: key })),
    );
    count += keys.length - vetoed.length;
  }
  return count;
}
