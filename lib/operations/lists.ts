// Lists and counts, of the records that an actor may read.
import type { ListOptions } from '../records/records.js';
import { compile } from '../rules/compile.js';
import { asState } from '../rules/machines.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import type { Call } from './call.js';
import type { CountsBody, PageBody } from './wire.js';

export interface ListRequest extends Pick<ListOptions, 'where' | 'order'> {
  readonly limit: number;
  /** The `nextCursor` of the page before. */
  readonly cursor?: string;
}

/** How many records one request puts to `authorize`. */
const MOST_SCANNED = 10_000;
const SCANNED_AT_ONCE = 1000;

/** Reads on until `limit` records that the actor may see are found. Gives where to go on from, if there may be more. */
async function scan(
  call: Call,
  object: CheckedObject,
  limit: number,
  { where, order, after }: ListOptions,
): Promise<{ records: Row[]; last?: Key }> {
  const records: Row[] = [];
  let last = after;
  let scanned = 0;
  // One more than the limit tells whether there is another page, if the actor may see them all.
  let size = Math.min(limit + 1, SCANNED_AT_ONCE);
  while (scanned < MOST_SCANNED) {
    const page = await call.engine.list(object.name, { where, order, after: last, limit: size }, call.ctx);
    for (const record of page) {
      const visible = await call.visible(object, record);
      if (visible && records.length === limit) return { records, last };
      if (visible) records.push(visible);
      last = record[keyOf(object)] as Key;
    }
    if (page.length < size) return { records };
    scanned += size;
    size = Math.min(SCANNED_AT_ONCE, MOST_SCANNED - scanned);
  }
  return { records, last };
}

export async function listRecords(
  call: Call,
  object: CheckedObject,
  request: ListRequest,
): Promise<PageBody> {
  const { where, order, limit, cursor } = request;
  const after = cursor === undefined ? undefined : Buffer.from(cursor, 'base64url').toString();
  const { records, last } = await scan(call, object, limit, { where, order, after });
  const nextCursor = last === undefined ? null : Buffer.from(String(last)).toString('base64url');
  return { object: object.name, records, nextCursor };
}

/** Counts what the actor may see, so it reads the records, up to a limit. */
export async function countRecords(call: Call, object: CheckedObject): Promise<CountsBody> {
  const { records, last } = await scan(call, object, MOST_SCANNED, { order: 'desc' });
  const tally = (field: string): CountsBody['states'][string] => {
    const byState = new Map<string | null, number>();
    for (const state of records.map((record) => asState(record[field])))
      byState.set(state, (byState.get(state) ?? 0) + 1);
    return [...byState].map(([state, count]) => ({ state, count }));
  };
  const states = Object.fromEntries(compile(object).stateFields.map((field) => [field, tally(field)]));
  return { object: object.name, total: records.length, complete: last === undefined, states };
}
