// Finds the records that an actor may read, by putting each to `authorize`.
import { coreOf } from '../pipeline/engine-core.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { readPage, type ListOptions } from '../records/list.js';
import type { CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { isRow, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import type { Position } from '../tables/sorted.js';
import type { Call } from './call.js';

/** Which records a list, a count or some statistics are of. */
export interface SelectionRequest {
  /** For each declared field, a value or tests such as `{ $lt: 5 }`. With none, every record is chosen. */
  readonly where?: Readonly<Row>;
  readonly search?: string;
}

/** How many records one request puts to `authorize`. */
export const MOST_SCANNED = 10_000;
const SCANNED_AT_ONCE = 1000;

/** Runs a read as the call's actor. `authorize` must not be asked within it, since it holds a connection. */
export function reading<T>(
  call: Call,
  object: CheckedObject,
  work: (read: ObjectRead) => Promise<T>,
): Promise<T> {
  const core = coreOf(call.engine);
  return core.read(object.name, core.contexts.resolve(call.ctx), work);
}

/** Refuses a name that is no stored field's. The engine would let a program filter by an undeclared column. */
export function assertFilterable(call: Call, object: CheckedObject, name: string): void {
  const { fields, computed } = call.compiled(object.name);
  if (computed.has(name))
    throw invalidInput(
      `Records cannot be filtered by ${name}: it is a ${object.fields[name]!.type}, and is not stored.`,
    );
  if (!fields.has(name))
    throw invalidInput(`${show(name)} is not a field of ${object.name}.${didYouMean(name, fields.keys())}`);
}

/** A request's filters, as the engine takes them. */
export function toSelection(
  call: Call,
  object: CheckedObject,
  { where = {}, search }: SelectionRequest,
): SelectionRequest {
  if (!isRow(where)) throw invalidInput(`where must be an object, not ${show(where)}.`);
  const names = Object.keys(where);
  for (const name of names) assertFilterable(call, object, name);
  return { where: names.length > 0 ? where : undefined, search };
}

export interface Scanned {
  /** Whole, with any undeclared columns. */
  readonly records: Row[];
  /** Where to go on from, if there may be more, and whether that is a record which the actor may not read. */
  readonly stop?: { readonly position: Position; readonly isHidden: boolean };
}

/** Reads on from a position until `limit` records that the actor may see are found. */
export async function scan(
  call: Call,
  object: CheckedObject,
  options: ListOptions,
  limit: number,
  start?: Position,
): Promise<Scanned> {
  const records: Row[] = [];
  let lastRead = start;
  let lastShown: Position | undefined;
  let scanned = 0;
  // One more than the limit tells whether there is another page, if the actor may see them all.
  let size = Math.min(limit + 1, SCANNED_AT_ONCE);
  while (scanned < MOST_SCANNED) {
    const page = await reading(call, object, (read) => readPage(read, { ...options, limit: size }, lastRead));
    for (const { row: record, position } of page) {
      lastRead = position;
      if (!(await call.can('read', { object, record }))) continue;
      if (records.length === limit) return { records, stop: { position: lastShown!, isHidden: false } };
      records.push(record);
      lastShown = position;
    }
    if (page.length < size) return { records };
    scanned += size;
    size = Math.min(SCANNED_AT_ONCE, MOST_SCANNED - scanned);
  }
  return { records, stop: { position: lastRead!, isHidden: lastRead !== lastShown } };
}
