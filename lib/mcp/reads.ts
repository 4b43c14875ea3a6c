// The tools that read records.
import { listRecords } from '../operations/lists.js';
import { readHistory, readRecord } from '../operations/records.js';
import type { HistoryEntry, RecordBody } from '../operations/wire.js';
import { lookUp } from '../schema/look-up.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { asText, cutValue, cutValues, fits, sliceText, takePage } from './bounds.js';
import { listFields } from './describe.js';
import { listMoves } from './moves.js';
import { assertDigitsKept } from './numbers.js';
import { defineTool, ID, OBJECT, Param, READS } from './tool.js';

const LONGEST_IN_LIST = 300;
const LONGEST_IN_RECORD = 2000;
/** A character may take six in JSON, and a part must fit in an answer even then. */
const PART_LENGTH = 6000;
const HISTORY_PAGE_SIZE = 20;

/** A tag is given without the quotes that HTTP needs, which JSON would have to escape. */
export function showRecord({ record, etag }: Partial<Pick<RecordBody, 'record' | 'etag'>>): Row {
  return { record: record ? cutValues(record, LONGEST_IN_RECORD) : null, etag: etag?.replaceAll('"', '') };
}

function showEntry({ from, to, reason, input, ...entry }: HistoryEntry): Row {
  return { ...entry, ...cutValues({ from, to, reason, input }, LONGEST_IN_LIST) };
}

function showPart(object: CheckedObject, record: Row, field: string, offset: number): Row {
  lookUp(listFields(object), 'field', field);
  const whole = asText(record[field]);
  const text = sliceText(whole, offset, PART_LENGTH);
  const end = offset + text.length;
  return { field, length: whole.length, text, nextOffset: end < whole.length ? end : undefined };
}

interface FindArguments {
  object: string;
  where?: Row;
  search?: string;
  sort?: string[];
  fields?: string[];
  limit?: number;
  cursor?: string;
}

export const findRecords = defineTool<FindArguments>({
  name: 'find_records',
  title: 'Find records',
  description:
    'Gives a page of the records of one object. If nextCursor is not null, there may be more: call again with it as ' +
    'cursor, and the other arguments unchanged. A long value is given as {cut, length, start}, and get_record has the rest.',
  annotations: READS,
  parameters: {
    object: OBJECT,
    where: Param.object(
      'By field, a value or tests with $in, $ne, $gt, $gte, $lt and $lte. All must hold. ' +
        'For example {"status": {"$in": ["sent", "overdue"]}, "due": {"$lt": "2027-01-01"}}.',
    ),
    search: Param.text('Text to look for in the fields that describe lists as searchable.'),
    sort: Param.textList('Fields to sort by, such as ["-due", "title"]. A minus sorts downwards.'),
    fields: Param.textList('The fields to give, besides the key. The default is all.'),
    limit: Param.upTo(100, 'The most records to give. The default is 20.'),
    cursor: Param.text('The nextCursor of the page before.'),
  },
  required: ['object'],
  async run(call, { object: name, fields, limit = 20, ...request }) {
    const object = call.object(name);
    const known = listFields(object);
    const { where = {}, sort = [] } = request;
    const named = [...(fields ?? []), ...Object.keys(where), ...sort.map((term) => term.replace(/^-/, ''))];
    for (const field of named) lookUp(known, 'field', field);
    assertDigitsKept(object, where);
    const shown = fields ? [keyOf(object), ...fields] : [...known.keys()];
    const show = (record: Row): Row =>
      Object.fromEntries(shown.map((field) => [field, cutValue(record[field], LONGEST_IN_LIST)]));
    // A page that is too long is read again with fewer records, so that its cursor skips none.
    for (let size = limit; ; size >>= 1) {
      const { records, nextCursor } = await listRecords(call, object, { ...request, limit: size });
      const page = { object: name, records: records.map(show), nextCursor };
      if (size === 1 || fits(page)) return page;
    }
  },
});

interface GetArguments {
  object: string;
  id: Key;
  historyOffset?: number;
  field?: string;
  offset?: number;
}

export const getRecord = defineTool<GetArguments>({
  name: 'get_record',
  title: 'Get a record, with its legal moves',
  description:
    'Gives a record, its etag, its moves, and its latest history, newest first. Each move has the tool and the ' +
    'arguments that make it, any input that it takes, and the blockers that keep it from being allowed. No other move ' +
    'is legal. A long value is given as {cut, length, start}: pass field to read it in parts.',
  annotations: READS,
  parameters: {
    object: OBJECT,
    id: ID,
    historyOffset: Param.count('The nextHistoryOffset of the answer before, for older history.'),
    field: Param.text("Gives only this field's value, as text."),
    offset: Param.count('With field, the nextOffset of the part before.'),
  },
  required: ['object', 'id'],
  async run(call, { object: name, id: given, historyOffset, field, offset }) {
    if (field === undefined && offset !== undefined) throw invalidInput('offset needs field.');
    if (field !== undefined && historyOffset !== undefined)
      throw invalidInput('Pass field or historyOffset, not both.');
    const object = call.object(name);
    const body = await readRecord(call, object, given);
    const { id } = body;
    if (field !== undefined)
      return { object: name, id, ...showPart(object, body.record!, field, offset ?? 0) };
    const moves = await listMoves(call, object, id);
    const { history } = await readHistory(call, object, id);
    const { items, nextOffset } = takePage(
      history.toReversed().map(showEntry),
      historyOffset ?? 0,
      HISTORY_PAGE_SIZE,
    );
    return { object: name, id, ...showRecord(body), moves, history: items, nextHistoryOffset: nextOffset };
  },
});
