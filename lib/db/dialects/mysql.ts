import { queryRows } from '../steps.js';
import { isCaptureTrigger } from './capture/capture.js';
import { mysqlCapture } from './capture/mysql.js';
import { findMysqlCaveats } from './caveats/mysql.js';
import { mysqlChecks } from './checks/mysql.js';
import { CHARSETS, keepsMysqlText, parseMembers, ZONE_MAY_SHIFT } from './columns/mysql.js';
import { mysqlComparisons } from './comparisons.js';
import { mysqlDdlLocks } from './ddl-locks/mysql.js';
import type { ColumnSpec, Diagnosis, Dialect } from './dialect.js';
import { groupForeignKeys, groupIndexes } from './facts.js';
import { findMysqlKeysFrom } from './foreign-keys-from.js';
import { enclosedIn, quoteTable } from './quoting.js';
import { MYSQL_LEXICONS } from './lexicons.js';
import { findMysqlRelations } from './relations/mysql.js';
import { mysqlRequestIndex } from './request-index.js';
import { mysqlTriggers } from './triggers/mysql.js';
import { listMysqlUniqueIndexes } from './unique-indexes.js';

const UTC_MARK = 'UTC';

const TYPES: Record<Exclude<ColumnSpec['type'], 'name'>, string> = {
  text: 'longtext character set utf8mb4',
  number: 'double',
  decimal: 'decimal(65,30)',
  boolean: 'boolean',
  date: 'date',
  datetime: `datetime(3) comment '${UTC_MARK}'`,
  time: 'time(3)',
  json: 'longtext character set utf8mb4',
  integer: 'integer',
  bigint: 'bigint',
  increments: 'integer auto_increment primary key',
  sequence: 'bigint auto_increment',
  bigincrements: 'bigint auto_increment primary key',
};

/** This has the state of a broken constraint, though it is the statement's fault. */
const AMBIGUOUS_COLUMN = 1052;

const DIAGNOSES: [numbers: number[], Diagnosis][] = [
  [[1146], { code: 'TABLE_MISSING', stale: true }],
  [[1054], { code: 'COLUMN_MISSING', stale: true }],
  [[1213, 1020], { code: 'CONFLICT', fatal: true }],
  [[1205], { code: 'CONFLICT', hasWaited: true }],
  // A trigger's SIGNAL of no data, a view's CHECK OPTION, and values too large for a row, an index or a partition.
  [[1643, 1369, 1423, 1118, 1071, 1709, 1526, 1690], { code: 'CONSTRAINT_VIOLATION' }],
  [[1048, 1364, 1451, 1452, 1644, 3819, 4025], { code: 'CONSTRAINT_VIOLATION' }],
  [[1264, 1265, 1292, 1366, 1406, 3140], { code: 'CONSTRAINT_VIOLATION', stale: true }],
  [[1114, 1021], { code: 'DATABASE_FULL' }],
  [[1053, 1153, 1927, 4031], { code: 'DATABASE_UNAVAILABLE', fatal: true }],
];

const quote = enclosedIn('`');

/** Hex means the same whether or not the server treats a backslash as an escape. */
const literal = (text: string): string =>
  /^[\w .,:-]*$/.test(text) ? `'${text}'` : `_utf8mb4 x'${Buffer.from(text).toString('hex')}'`;

/** MariaDB shows a default as SQL, and MySQL shows a literal one bare. */
const defaultSql = (shown: string, extra: string, isMariaDb: boolean): string =>
  isMariaDb || /default_generated/i.test(extra) ? shown : mysql.literal(shown);

export const mysql: Dialect = {
  begin: 'begin',
  locks: {
    update: ' for update',
    delete: ' for update',
    share: ' lock in share mode',
    read: ' lock in share mode',
    skip: ' for update skip locked',
  },
  lockOnly: () => '',
  hasSingleWriter: false,
  failedStatementAbortsTransaction: false,
  ddlCommits: true,
  locksGaps: true,
  onlyLockingReadsAreCurrent: true,
  async withAdvisoryLock(query, name, work) {
    // MySQL commits at each DDL statement, so its lock belongs to the connection. The server's databases share its names.
    const lock = "concat(?, ' ', left(coalesce(database(), ''), 48))";
    let isHeld = false;
    while (!isHeld) {
      const [row] = await query(`select get_lock(${lock}, 60)`, [name]);
      isHeld = Number(row![0]) === 1;
    }
    try {
      return await work();
    } finally {
      await query(`select release_lock(${lock})`, [name]);
    }
  },

  supportsWritableCte: false,
  supportsUpdatableViews: true,
  supportsReturning: false,
  supportsArrays: false,
  supportsUnindexedSequence: false,
  supportsPartialIndexes: false,
  supportsOrderedWrites: true,
  supportsMultiTableUpdate: true,
  deletesWithUsing: false,
  assignsLeftToRight: true,
  mergesOnAnyUniqueKey: true,
  generatesKeyForZero: true,
  hasCaseSensitiveNames: false,
  chunkRows: 500,
  insertId: { of: 'first row', sql: 'last_insert_id()', step: '@@auto_increment_increment' },
  knexReturnsRowsFrom: [],

  lexicons: MYSQL_LEXICONS,
  nowMs: "(timestampdiff(microsecond, '1970-01-01', utc_timestamp(3)) div 1000)",
  quote,
  literal,
  asText: (expression) => `cast(${expression} as char character set utf8mb4)`,
  trimEnd: (text, character) => `trim(trailing ${character} from ${text})`,
  exactText: (text) => `cast(${text} as binary)`,
  contains: (text) => `instr(${text}, ?) > 0`,
  among: (column) => `${column} in (?)`,
  list: (values) => values,
  tableOptions: ' engine = InnoDB',
  // MariaDB does not take an empty list for a view.
  defaultValues: (key) => `(${key}) values (default)`,
  orIgnore: (key) => ` on duplicate key update ${key} = ${key}`,
  orLock: (key) => mysql.orIgnore(key),
  orFail: '',
  avoidPrimaryKey: ' ignore index (primary)',
  forceIndex: (index) => ` force index (${quote(index)})`,
  indexOn: (index, table) => `${mysql.quote(index)} on ${quoteTable(mysql, table)}`,
  dropIndex: (index, table) => `drop index ${mysql.quote(index)} on ${quoteTable(mysql, table)}`,

  requestIndex: mysqlRequestIndex,
  checks: mysqlChecks({ quote, literal }),
  comparisons: mysqlComparisons,
  ddlLocks: mysqlDdlLocks,
  triggers: mysqlTriggers({ quote, literal }),
  capture: mysqlCapture({ quote, literal }),

  types: {
    enforced: true,
    hasBoolean: false,
    textBytes: { tinytext: 255, text: 65_535, mediumtext: 16_777_215 },
    defaultTimeDigits: 0,
    defaultFloatDigits: 6,
    timestampEndsIn2038: true,
    takesDateAsTime: true,
    caseConvertsBranches: true,
    infersParameters: false,
    keyTypeIds: {},
    mayRound: (type) => type.startsWith('bigint'),
    selectExact: (column) => mysql.asText(column),
    // The driver gives a BIT column as a buffer.
    selectBoolean: (column) => `${column} + 0`,
    selectPortable: (expression, { type }) =>
      /blob|binary|bit/.test(type) ? `(${expression})` : mysql.asText(`(${expression})`),
    selectTime: (expression) => mysql.asText(expression),
    zonelessTime: 'datetime',
    keepsText: keepsMysqlText,
    // MySQL would compare a quoted number as a float.
    exactParameter: (digits) => ({ toSqlString: () => digits }),
  },

  async columnTypes(query) {
    // The default collations ignore case, and the plain binary one ignores trailing spaces.
    const [[version]] = (await query('select version()')) as [[string]];
    const bytewise = /mariadb/i.test(version) ? 'utf8mb4_nopad_bin' : 'utf8mb4_0900_bin';
    return ({ type, length = 255 }) =>
      type === 'name' ? `varchar(${length}) character set utf8mb4 collate ${bytewise}` : TYPES[type];
  },

  async hasIndex(query, table, index) {
    const rows = await query(
      'select 1 from information_schema.statistics where table_schema = database() and table_name = ? and index_name = ?',
      [table, index],
    );
    return rows.length > 0;
  },

  *describe({ schema, name }) {
    const where = [schema ?? null, name];
    const columns = yield* queryRows(
      `select column_name, ${this.asText('column_type')}, is_nullable, ${this.asText('column_default')}, extra,
         ${this.asText('column_comment')}, ${CHARSETS}, ${ZONE_MAY_SHIFT} from information_schema.columns
       where table_schema = coalesce(?, database()) and table_name = ? order by ordinal_position`,
      where,
    );
    if (columns.length === 0) return undefined;
    const indexes = yield* queryRows(
      `select index_name, column_name, non_unique = 0, index_name = 'PRIMARY' from information_schema.statistics
       where table_schema = coalesce(?, database()) and table_name = ? order by index_name, seq_in_index`,
      where,
    );
    const triggers = yield* queryRows(
      `select trigger_name from information_schema.triggers
       where event_object_schema = coalesce(?, database()) and event_object_table = ?`,
      where,
    );
    const [[version, kind]] = (yield* queryRows(
      'select version(), table_type from information_schema.tables where table_schema = coalesce(?, database()) and table_name = ?',
      where,
    )) as [[string, string]];
    const isMariaDb = /mariadb/i.test(version);
    return {
      columns: columns.map(([name, type, nullable, fallback, extra, comment, charsets, zoneMayShift]) => ({
        name: String(name),
        type: String(type).toLowerCase(),
        members: parseMembers(String(type)),
        charsets: String(charsets).split(','),
        zoneMayShift: /^timestamp/i.test(String(type)) && Number(zoneMayShift) === 1,
        nullable: nullable === 'YES',
        defaultSql:
          fallback === null || fallback === 'NULL'
            ? undefined
            : defaultSql(String(fallback), String(extra), isMariaDb),
        auto: /auto_increment/i.test(String(extra)),
        derived: /on update|(virtual|stored) generated/i.test(String(extra)),
        stampsUpdates: /on update/i.test(String(extra)),
        utc: comment === UTC_MARK,
      })),
      ...(yield* findMysqlCaveats({ schema, name })),
      indexes: groupIndexes(indexes),
      triggers: triggers.map(([trigger]) => String(trigger)).filter((name) => !isCaptureTrigger(name)),
      isView: String(kind) === 'VIEW',
    };
  },

  columnsStamp: ({ schema, name }) => ({
    sql: `select column_name, data_type, character_maximum_length, numeric_precision, numeric_scale, datetime_precision
      from information_schema.columns where table_schema = coalesce(?, database()) and table_name = ?`,
    params: [schema ?? null, name],
  }),

  *foreignKeysTo({ schema, name }) {
    const rows = yield* queryRows(
      `select concat_ws(' ', k.table_schema, k.table_name, k.constraint_name), k.table_schema, k.table_name,
         k.column_name, k.referenced_column_name, r.delete_rule, r.update_rule
       from information_schema.key_column_usage k
       left join information_schema.referential_constraints r on r.constraint_schema = k.constraint_schema
         and r.table_name = k.table_name and r.constraint_name = k.constraint_name
       where k.referenced_table_schema = coalesce(?, database()) and k.referenced_table_name = ?
       order by 1, k.ordinal_position`,
      [schema ?? null, name],
    );
    return groupForeignKeys(rows);
  },

  foreignKeysFrom: findMysqlKeysFrom,
  listUniqueIndexes: listMysqlUniqueIndexes,

  findRelations: (table) => findMysqlRelations(mysql, table),

  *isSameTable(a, b) {
    const [row] = yield* queryRows('select database(), @@lower_case_table_names');
    const [home, lowerCaseNames] = row as [string, number];
    const first = `${a.schema ?? home}.${a.name}`;
    const second = `${b.schema ?? home}.${b.name}`;
    return Number(lowerCaseNames) > 0 ? first.toLowerCase() === second.toLowerCase() : first === second;
  },

  diagnose({ errno = 0, sqlState = '', isUnsent, message, fatal }) {
    // A trigger's SIGNAL may give any number that it likes.
    if (isUnsent || sqlState.startsWith('45')) return { code: 'CONSTRAINT_VIOLATION' };
    if (errno === 1062)
      return { code: 'UNIQUE_VIOLATION', index: /'(?:[^'.]*\.)?([^']*)'$/.exec(message)?.[1] };
    if (fatal) return { code: 'DATABASE_UNAVAILABLE', fatal: true };
    const known = DIAGNOSES.find(([numbers]) => numbers.includes(errno))?.[1];
    // A SIGNAL can also take the state of a broken constraint or of a bad value, with a number that the server does not use.
    return (
      known ??
      (/^2[23]/.test(sqlState) && errno !== AMBIGUOUS_COLUMN ? { code: 'CONSTRAINT_VIOLATION' } : undefined)
    );
  },
};
