import type { ObjectWrite } from '../../pipeline/object-write.js';
import { lockKeys, pagesByKey, readerFor } from '../../pipeline/read-many.js';
import { findRecord } from '../../pipeline/read.js';
import { deleteRows, removeRows } from '../../records/delete.js';
import type { Key, Row } from '../../schema/row.js';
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
  const one = byKey(write, builder, written);
  const wantsRows = returnsRows(write, builder);
  const { referrers, extensions } = write.registered;
  const needsRows = wantsRows || referrers.length > 0 || extensions.length > 0 || write.ctx.expect;
  const where = !one && !needsRows && byFilter(write, builder, written);
  if (where) {
    let count = 0;
    for (const keys of await lockKeys(write, where)) {
      await removeRows(
        write,
        keys.map((key) => ({ [write.compiled.key]: key })),
      );
      count += keys.length;
    }
    return count;
  }
  const rows: Row[] = [];
  if (!one) {
    const keys = [...(await chosenRows(write, builder, written, [])).keys()];
    for await (const page of pagesByKey(write, keys, readerFor(write, {}))) rows.push(...page);
  } else rows.push(...[(await findRecord(write, one.id, 'update', one.also)) ?? []].flat());
  const keys = rows.map((row) => row[write.compiled.key] as Key);
  const result = wantsRows ? await returned(write, builder, keys) : keys.length;
  await deleteRows(write, rows);
  return result;
}
