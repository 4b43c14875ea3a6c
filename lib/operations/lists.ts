// Lists of the records that an actor may read.
import { checkListOptions } from '../records/list.js';
import { parseSort } from '../records/sort.js';
import type { CheckedObject } from '../schema/object.js';
import { declaredPart, type Call } from './call.js';
import { Cursors } from './cursors.js';
import { describeRecords } from './details.js';
import { scan, toSelection, type SelectionRequest } from './scan.js';
import type { PageBody } from './wire.js';

export interface ListRequest extends SelectionRequest {
  /** Such as `'-due'` or `['-due', 'title']`. */
  readonly sort?: string | readonly string[];
  /** The order of the keys. With `sort`, it settles ties. */
  readonly order?: 'asc' | 'desc';
  readonly limit: number;
  /** The `nextCursor` of the page before. */
  readonly cursor?: string;
  /** Adds `details`: each record's moves, and the titles of what it points to. */
  readonly include?: 'next';
}

export async function listRecords(
  call: Call,
  object: CheckedObject,
  request: ListRequest,
): Promise<PageBody> {
  const { sort, order, limit, cursor, include } = request;
  const options = checkListOptions({ ...toSelection(call, object, request), sort, order, limit });
  const cursors = new Cursors(call, object, parseSort(call.compiled(object.name), sort, order));
  const start = cursor === undefined ? undefined : await cursors.read(cursor);
  const { records, stop } = await scan(call, object, options, limit, start);
  return {
    object: object.name,
    records: records.map((record) => declaredPart(object, record)),
    ...(include && { details: await describeRecords(call, object, records) }),
    nextCursor: stop ? await cursors.write(stop.position, stop.isHidden) : null,
  };
}
