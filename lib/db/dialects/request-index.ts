// Finds the history row of a request, however long its record's history is. The index is derived from `detail`,
// so it also holds the rows of releases that know nothing of it. It holds the marks of deletes too, which say
// whether a row is about an earlier record with the same key.
//
// The fourth migration stores these expressions in databases, so none of them may change once it is released.

export interface RequestIndex {
  readonly name: string;
  /** The one statement that adds it to `writegate_history`. */
  readonly create: string;
  /**
   * What follows `from writegate_history` to select a request's rows and the marks of its record's deletes. It may
   * select others too. It does not test `record_id`, or a planner with no statistics could pick that index instead.
   */
  find(object: string, recordId: string, requestId: string): { sql: string; params: unknown[] };
}

const NAME = 'writegate_history_by_request';

// A detail ends in these two keys. Quotes in JSON text are escaped, so only a key can look like either of them.
const BEFORE_ID = `',"requestId":'`;
const AFTER_ID = `',"version":'`;

const IS_MARK = "field = ''";

function partialIndex(hasId: string, storedId: string, givenId: string): RequestIndex {
  const key = `(record_id || ' ' || case when ${IS_MARK} then '' else ${storedId} end)`;
  const isIndexed = `(${IS_MARK} or ${hasId})`;
  const sql = `where ${isIndexed} and ${key} in (?, ? || ${givenId})`;
  return {
    name: NAME,
    create: `create index ${NAME} on writegate_history (${key}) where ${isIndexed}`,
    find: (_object, recordId, requestId) => ({
      sql,
      params: [`${recordId} `, `${recordId} `, JSON.stringify(requestId)],
    }),
  };
}

export const sqliteRequestIndex = partialIndex(
  `instr(detail, ${BEFORE_ID}) > 0`,
  "case when json_valid(detail) then json_extract(detail, '$.requestId') end",
  "json_extract(?, '$')",
);

// PostgreSQL's JSON functions refuse some escapes that an input may hold. The text is cut to what an index can take,
// since in a row with no request it may be a part of the input.
export const postgresRequestIndex = partialIndex(
  `strpos(detail, ${BEFORE_ID}) > 0`,
  `left(split_part(reverse(split_part(reverse(detail), reverse(${BEFORE_ID}), 1)), ${AFTER_ID}, 1), 300)`,
  'left(?, 300)',
);

const mysqlKey = (object: string, recordId: string, request: string): string =>
  `(crc32(concat(${object}, ' ', ${recordId})) << 32 | ${request})`;

// MariaDB's JSON functions fail past a depth of 32.
const STORED_REQUEST =
  `case when ${IS_MARK} then 1 when instr(detail, ${BEFORE_ID}) > 0 ` +
  `then crc32(substring_index(substring_index(detail, ${BEFORE_ID}, -1), ${AFTER_ID}, 1)) ` +
  'when detail is not null then 0 end';

const GIVEN = 'convert(? using utf8mb4)';

/**
 * A record's rows lie together, and those of its transitions with no request come first. So the gap that a locking
 * read takes is not one where another record's next row goes. Rows that no lifecycle wrote have null.
 */
export const mysqlRequestIndex: RequestIndex = {
  name: NAME,
  create:
    'alter table writegate_history add column request_key bigint unsigned ' +
    `as (${mysqlKey('object', 'record_id', STORED_REQUEST)}) stored, add index ${NAME} (request_key)`,
  find: (object, recordId, requestId) => ({
    sql: `force index (${NAME})
      where request_key in (${mysqlKey(GIVEN, GIVEN, '1')}, ${mysqlKey(GIVEN, GIVEN, `crc32(${GIVEN})`)})`,
    params: [object, recordId, object, recordId, JSON.stringify(requestId)],
  }),
};
