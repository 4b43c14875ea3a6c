import { inBatch } from '../../pipeline/batch.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { pagesByKey, readerFor } from '../../pipeline/read-many.js';
import { updateIfFound, updateMany } from '../../records/update.js';
import { SqlValue, type Key, type Row } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { chosenRows, isOrdered, type Assignment } from './chosen-rows.js';
import { hasClause, type Builder } from './knex-internals.js';
import { byFilter, byKey } from './narrowing.js';
import { readsRows, returned, returnsRows } from './results.js';
import { assertNoneForeign, assertNotForeign } from './scoped-writes.js';
import type { Written } from './tables.js';
import { exactIncrements, readPatch } from './values.js';

/** Runs a builder's update through the pipeline, and gives what knex would. */
export async function guardedUpdate(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
): Promise<unknown> {
  const patch = readPatch(write, builder, written.qualifier);
  const wantsRows = returnsRows(write, builder);

  const one = byKey(write, builder, written);
  if (one) {
    if (readsRows(write, builder)) await write.unit.ensureOpen();
    const record = await updateIfFound(write, one.id, patch, exactIncrements(write, patch), one.also);
    if (!record) await assertNotForeign(write, one);
    const keys = record ? [record[write.compiled.key] as Key] : [];
    return wantsRows ? returned(write, builder, keys) : keys.length;
  }

  const where = wantsRows || hasSubquery(patch) ? undefined : byFilter(write, builder, written);
  if (where) {
    await assertNoneForeign(write, where);
    return updateMany(write, where, patch, exactIncrements(write, patch));
  }

  const keys = await updateChosenRows(write, builder, written, patch);
  return wantsRows ? returned(write, builder, keys) : keys.length;
}

const hasSubquery = (patch: Row): boolean =>
  Object.values(patch).some((value) => value instanceof SqlValue && /\bselect\b/i.test(value.sql));

/** Updates the rows that the builder's own query chooses, and gives their keys. */
async function updateChosenRows(
  write: ObjectWrite,
  builder: Builder,
  written: Written,
  patch: Row,
): Promise<Key[]> {
  const scoped = findScopedAssignments(write, builder, written, patch);
  assertIndependent(write, patch, scoped);
  const chosen = await chosenRows(write, builder, written, { event: 'update', patch }, scoped);
  const withIncrements = exactIncrements(write, patch);

  const patchFor = (row: Row): Row => {
    const own = withIncrements?.(row) ?? patch;
    if (scoped.length === 0) return own;
    const computed = chosen.get(row[write.compiled.key] as Key)!;
    const complete = { ...own };
    for (const [i, [name, expression]] of scoped.entries()) {
      // An increment that was worked out exactly is better than the database's sum.
      if (own[name] === expression) complete[name] = SqlValue.asGiven(computed[i]);
    }
    return complete;
  };

  const keys = [...chosen.keys()];
  const pageSize = choosePageSize(write, builder, patch, keys.length);
  await inBatch(write, async (batch) => {
    for await (const rows of pagesByKey(write, keys, readerFor(write, patch), pageSize)) {
      await write.run(
        batch.apply(
          rows.map((previous) => ({ previous, data: patchFor(previous) })),
          ({ previous }) => chosen.delete(previous![write.compiled.key] as Key),
        ),
      );
    }
  });
  return [...chosen.keys()];
}

/** An expression that may name an alias or another table can be computed only in the builder's own query. */
function findScopedAssignments(
  { table }: ObjectWrite,
  builder: Builder,
  written: Written,
  patch: Row,
): Assignment[] {
  const hasOtherNames =
    written.aliased || builder._single.updateFrom || hasClause(builder, 'join') || hasClause(builder, 'with');
  if (!hasOtherNames) return [];
  const assignments: Assignment[] = [];
  for (const [name, value] of Object.entries(patch)) {
    const isExpression = value instanceof SqlValue && value.sql !== '?' && value.sql !== 'default';
    if (isExpression && table.columns.has(name)) assignments.push([name, value]);
  }
  return assignments;
}

/** MySQL assigns from left to right, so a SELECT cannot compute an expression that reads an earlier assignment. */
function assertIndependent(
  { table, registered }: ObjectWrite,
  patch: Row,
  assignments: readonly Assignment[],
): void {
  if (!table.dialect.assignsLeftToRight) return;
  const names = Object.keys(patch);
  const toColumnName = (name: string): string => table.columns.get(name)?.facts.name ?? name;
  for (const [name, { sql }] of assignments) {
    const words = sql.toLowerCase().split(/[^\p{L}\p{N}_$]+/u);
    const earlierNames = names.slice(0, names.indexOf(name));
    const read = earlierNames.find((earlier) => words.includes(toColumnName(earlier).toLowerCase()));
    if (!read) continue;
    const reason = `it computes ${name} from ${read}, which it sets too. Leave out the alias or join.`;
    throw cannotJudge(registered.name, reason);
  }
}

/** How many rows are written together, where the usual number will not do. */
function choosePageSize(
  write: ObjectWrite,
  builder: Builder,
  patch: Row,
  rowCount: number,
): number | undefined {
  // The order may be what keeps a unique column unique.
  if (isOrdered(write.table.dialect, builder)) return 1;
  // A subquery must not see the update's own earlier pages.
  if (hasSubquery(patch)) return rowCount;
  return undefined;
}
