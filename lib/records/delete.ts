import { inBatch } from '../pipeline/batch.js';
import { keysIn } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { assertExpected } from '../pipeline/expect.js';
import { pagesByKey } from '../pipeline/read-many.js';
import { findRecord, notFound } from '../pipeline/read.js';
import type { Link, RegisteredObject } from '../pipeline/registered-object.js';
import { WritegateError } from '../schema/errors.js';
import { Refusal, type Key, type Row } from '../schema/row.js';
import { PAGE_SIZE } from '../tables/chunks.js';
import { containsAny } from '../tables/filter.js';
import { deleteByKeys } from '../tables/delete-rows.js';
import { among, findWhere } from '../tables/select.js';

const KEYS_PER_SCAN = 200;

export async function deleteOne(write: ObjectWrite, id: unknown): Promise<Row> {
  const record = (await findRecord(write, id, 'update')) ?? notFound(write.registered.name, id);
  await deleteRows(write, [record]);
  return record;
}

/** Locks and gives the rows that point to any of these keys through one lookup. */
export async function referringRows(
  write: ObjectWrite,
  { from, field }: Link,
  keys: readonly Key[],
): Promise<Row[]> {
  const { unit } = write;
  const table = await write.core.catalog.table(unit, from.compiled.object);
  const column = table.columns.get(field.name)!;
  const isList = field.kind === 'references';
  const wanted = new Set(keys.map(String));
  const found = new Map<unknown, Row>();
  for (let start = 0, step = isList ? KEYS_PER_SCAN : PAGE_SIZE; start < keys.length; start += step) {
    const some = keys.slice(start, start + step);
    const values = isList
      ? []
      : some.map((key) => table.fit(column, key)).filter((value) => !(value instanceof Refusal));
    if (!isList && values.length === 0) continue;
    const where = isList
      ? containsAny(
          table,
          field.name,
          some.map((key) => JSON.stringify(String(key)).slice(1, -1)),
        )
      : among(table, column, values);
    for (const row of await unit.run(findWhere(table, where, { lock: 'update' }))) {
      if (!isList || keysIn(row[field.name]).some((key) => wanted.has(String(key))))
        found.set(row[from.compiled.key], row);
    }
  }
  return [...found.values()];
}

/** Deletes locked rows, and does to the rows that point to them what their lookups say. */
export async function deleteRows(write: ObjectWrite, rows: readonly Row[]): Promise<void> {
  if (write.ctx.expect !== undefined) for (const row of rows) assertExpected(write, row);
  const ctx = { ...write.ctx, expect: undefined };
  const doomed = new Map<RegisteredObject, Set<string>>();
  const keyOf = ({ compiled }: RegisteredObject, row: Row): Key => row[compiled.key] as Key;
  const spared = (registered: RegisteredObject, row: Row): boolean =>
    !doomed.get(registered)?.has(String(keyOf(registered, row)));
  const steps: { registered: RegisteredObject; rows: readonly Row[] }[] = [];
  const doom = (registered: RegisteredObject, found: readonly Row[]): void => {
    const fresh = found.filter((row) => spared(registered, row));
    const keys = doomed.get(registered) ?? doomed.set(registered, new Set()).get(registered)!;
    for (const row of fresh) keys.add(String(keyOf(registered, row)));
    if (fresh.length > 0) steps.push({ registered, rows: fresh });
  };

  doom(write.registered, rows);
  const pointing = new Map<Link, Map<unknown, Row>>();
  for (const step of steps) {
    for (const link of step.registered.referrers) {
      const found = await referringRows(
        write,
        link,
        step.rows.map((row) => keyOf(step.registered, row)),
      );
      if (link.field.definition.deleteBehavior === 'cascade') doom(link.from, found);
      else
        pointing.set(
          link,
          new Map([
            ...(pointing.get(link) ?? []),
            ...found.map((row) => [keyOf(link.from, row), row] as const),
          ]),
        );
    }
  }
  for (const [link, found] of pointing) {
    const left = [...found.values()]
      .filter((row) => spared(link.from, row))
      .map((row) => keyOf(link.from, row));
    if (left.length === 0) continue;
    if (link.field.definition.deleteBehavior !== 'set_null') restrict(write, link, left.length);
    else
      await unlink(
        await write.forObject(link.from, { ...ctx, trusted: [link.field.name] }),
        link,
        left,
        doomed.get(link.to)!,
      );
  }
  // Children go first, for the sake of any foreign keys that the tables have.
  for (const step of steps.reverse())
    await removeRows(await write.forObject(step.registered, ctx), step.rows);
}

function restrict(write: ObjectWrite, { from, field, to }: Link, count: number): void {
  const who = count === 1 ? `a ${from.name} record points` : `${count} ${from.name} records point`;
  const message = `${to.name} cannot be deleted while ${who} to it through ${field.name}.`;
  if (write.compiled.object.enforce === 'report')
    return write.warnings.add(to.name, { field: '_record', code: 'delete_restricted', message });
  throw new WritegateError('DELETE_RESTRICTED', message, {
    object: to.name,
    by: from.name,
    field: field.name,
    count,
  });
}

async function unlink(
  write: ObjectWrite,
  { field }: Link,
  keys: readonly Key[],
  gone: ReadonlySet<string>,
): Promise<void> {
  const remaining = (row: Row): unknown =>
    field.kind === 'references' ? keysIn(row[field.name]).filter((key) => !gone.has(String(key))) : null;
  await inBatch(write, async (batch) => {
    // Read again, since another lookup of the same rows may have been cleared by now.
    for await (const rows of pagesByKey(write, keys)) {
      await batch.apply(rows.map((previous) => ({ previous, data: { [field.name]: remaining(previous) } })));
    }
  });
}

/** Deletes locked rows and records it, whatever points to them. */
export async function removeRows(write: ObjectWrite, rows: readonly Row[]): Promise<void> {
  for (let start = 0; start < rows.length; start += PAGE_SIZE) {
    const page = rows.slice(start, start + PAGE_SIZE);
    const keys = page.map((row) => row[write.compiled.key] as Key);
    await deleteByKeys(write.unit, write.table, keys);
    await write.record(page.map((record) => ({ event: 'delete', previous: record, record })));
  }
}
