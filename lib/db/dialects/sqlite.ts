import { queryRows } from '../steps.js';
import { sqliteCapture } from './capture/sqlite.js';
import { findSqliteCaveats } from './caveats/sqlite.js';
import { sqliteChecks } from './checks/sqlite.js';
import { keepsSqliteText, selectSqliteExactly } from './columns/sqlite.js';
import { sqliteComparisons } from './comparisons.js';
import { sqliteDdlLocks } from './ddl-locks/sqlite.js';
import type { ColumnSpec, Dialect } from './dialect.js';
import { groupForeignKeys, groupIndexes, isTextType } from './facts.js';
import { findSqliteKeysFrom } from './foreign-keys-from.js';
import { enclosedIn, quoteTable } from './quoting.js';
import { SQLITE_LEXICONS } from './lexicons.js';
import { findSqliteRelations } from './relations/sqlite.js';
import { findIntendedType, isStrict, spellStrictly } from './sqlite-strict.js';
import { sqliteRequestIndex } from './request-index.js';
import { sqliteTriggers } from './triggers/sqlite.js';
import { listSqliteUniqueIndexes } from './unique-indexes.js';

// A type's name decides how SQLite stores values. Times are ISO text, and decimals text that nothing rounds.
const TYPES: Record<ColumnSpec['type'], string> = {
  name: 'text',
  text: 'text',
  number: 'real',
  decimal: 'text',
  boolean: 'boolean',
  date: 'date_text',
  datetime: 'datetime_text',
  time: 'text',
  json: 'text',
  integer: 'integer',
  bigint: 'bigint',
  increments: 'integer primary key autoincrement',
  sequence: 'integer',
  bigincrements: 'integer primary key',
};

// SQLite reads a double-quoted name that matches no column as text, which would hide a dropped column.
const quote = enclosedIn('`');
const literal = enclosedIn("'");

export const sqlite: Dialect = {
  begin: 'begin immediate',
  locks: { update: '', delete: '', share: '', read: '', skip: '' },
  lockOnly: () => '',
  hasSingleWriter: true,
  failedStatementAbortsTransaction: false,
  ddlCommits: false,
  locksGaps: false,
  onlyLockingReadsAreCurrent: false,
  // The open transaction holds the one write lock already.
  withAdvisoryLock: (_query, _name, work) => work(),

  supportsWritableCte: false,
  supportsUpdatableViews: false,
  // SQLite has RETURNING, but promises no order for its rows.
  supportsReturning: false,
  supportsArrays: false,
  supportsUnindexedSequence: false,
  supportsPartialIndexes: true,
  supportsOrderedWrites: false,
  supportsMultiTableUpdate: false,
  deletesWithUsing: false,
  assignsLeftToRight: false,
  mergesOnAnyUniqueKey: false,
  generatesKeyForZero: false,
  hasCaseSensitiveNames: false,
  chunkRows: 100,
  insertId: { of: 'last row', sql: 'last_insert_rowid()', rowNumber: '_rowid_' },
  knexReturnsRowsFrom: ['insert', 'update'],

  lexicons: SQLITE_LEXICONS,
  nowMs: "cast((julianday('now') - 2440587.5) * 86400000 as integer)",
  quote,
  literal,
  asText: (expression) => `cast(${expression} as text)`,
  trimEnd: (text, character) => `rtrim(${text}, ${character})`,
  exactText: (text) => `${text} collate binary`,
  contains: (text) => `instr(${text}, ?) > 0`,
  among: (column) => `${column} in (select value from json_each(?))`,
  list: (values) => JSON.stringify(values),
  listed: 'json_each(?)',
  defaultValues: () => 'default values',
  orIgnore: () => ' on conflict do nothing',
  orLock: (key, other) => ` on conflict (${key}) do update set ${other} = excluded.${other}`,
  orFail: ' or abort',
  // The schema goes on the index's name, and not on the table's.
  indexOn: (index, { schema, name }) => `${quoteTable(sqlite, { schema, name: index })} on ${quote(name)}`,
  dropIndex: (index, { schema }) => `drop index ${quoteTable(sqlite, { schema, name: index })}`,

  requestIndex: sqliteRequestIndex,
  checks: sqliteChecks({ quote, literal }),
  comparisons: sqliteComparisons,
  ddlLocks: sqliteDdlLocks({ quote, literal }),
  triggers: sqliteTriggers({ quote, literal }),
  capture: sqliteCapture({ quote, literal }),

  types: {
    enforced: false,
    hasBoolean: false,
    textBytes: {},
    defaultTimeDigits: 3,
    defaultFloatDigits: 9,
    timestampEndsIn2038: false,
    takesDateAsTime: false,
    caseConvertsBranches: false,
    infersParameters: false,
    keyTypeIds: {},
    mayRound: (type) => type.includes('int'),
    selectExact: selectSqliteExactly,
    selectPortable: (expression, { type }) =>
      isTextType(type) ? sqlite.asText(`(${expression})`) : `(${expression})`,
    selectTime: (expression) => expression,
    keepsText: keepsSqliteText,
    exactParameter: (digits) => digits,
  },

  async columnTypes(query, table) {
    if (table && (await isStrict(sqlite, query, table))) return (column) => spellStrictly(TYPES[column.type]);
    return (column) => TYPES[column.type];
  },

  async hasIndex(query, table, index) {
    const rows = await query(
      "select 1 from sqlite_master where type = 'index' and tbl_name = ? and name = ?",
      [table, index],
    );
    return rows.length > 0;
  },

  *describe({ schema = 'main', name }) {
    const catalog = yield* queryRows(
      `select type, name, sql from ${quote(schema)}.sqlite_master where tbl_name = ? collate nocase`,
      [name],
    );
    if (catalog.length === 0) return undefined;
    const definition = String(catalog.find(([type]) => type === 'table')?.[2]);
    const columns = yield* queryRows(
      'select name, lower(type), "notnull", dflt_value, pk, hidden from pragma_table_xinfo(?, ?)',
      [name, schema],
    );
    const indexes = groupIndexes(
      yield* queryRows(
        `select l.name, c.name as part, l."unique", l.origin = 'pk', 0 as nulls_equal, nullif(upper(c.coll), 'BINARY')
         from pragma_index_list(?, ?) l, pragma_index_xinfo(l.name, ?) c where c.key and not l.partial order by l.name, c.seqno`,
        [name, schema, schema],
      ),
    );
    // A primary key with no index of its own is the row's number.
    const rowid = indexes.some((index) => index.primary) ? undefined : columns.find((row) => row[4] === 1);
    if (rowid) indexes.push({ name: 'rowid', columns: [String(rowid[0])], unique: true, primary: true });
    return {
      columns: columns.map((row) => ({
        name: String(row[0]),
        type: findIntendedType(definition, String(row[0])) ?? String(row[1]),
        nullable: row[2] === 0,
        defaultSql: typeof row[3] === 'string' && row[3].toLowerCase() !== 'null' ? row[3] : undefined,
        auto: row === rowid,
        derived: row[5] !== 0,
        utc: true,
      })),
      ...findSqliteCaveats(definition),
      indexes,
      triggers: catalog.filter(([type]) => type === 'trigger').map((row) => String(row[1])),
      isView: catalog.some(([type]) => type === 'view'),
    };
  },

  columnsStamp: ({ schema = 'main', name }) => ({
    sql: `select group_concat(name || ' ' || type) from pragma_table_xinfo(?, ?)`,
    params: [name, schema],
  }),

  *foreignKeysTo({ schema = 'main', name }) {
    // A foreign key that names no columns points to the primary key.
    const keyPart = 'select name from pragma_table_info(k."table", ?) where pk = k.seq + 1';
    const rows = yield* queryRows(
      `select t.name || ' ' || k.id as fk, ? as home, t.name, k."from", coalesce(k."to", (${keyPart})) as referenced,
         k.on_delete, k.on_update
       from ${quote(schema)}.sqlite_master t, pragma_foreign_key_list(t.name, ?) k
       where t.type = 'table' and k."table" = ? collate nocase order by t.name, k.id, k.seq`,
      [schema, schema, schema, name],
    );
    // Where there is no primary key, SQLite accepts such a foreign key but can never match it.
    return groupForeignKeys(rows.filter((row) => row[4] !== null));
  },

  foreignKeysFrom: findSqliteKeysFrom,
  listUniqueIndexes: listSqliteUniqueIndexes,

  findRelations: (table) => findSqliteRelations(sqlite, table),

  // eslint-disable-next-line require-yield -- SQLite need not be asked
  *isSameTable(a, b) {
    const first = `${a.schema ?? 'main'}.${a.name}`;
    const second = `${b.schema ?? 'main'}.${b.name}`;
    return first.toLowerCase() === second.toLowerCase();
  },

  diagnose({ code = '', message }) {
    const unique = /UNIQUE constraint failed: (.*)/.exec(message);
    if (unique) {
      return {
        code: 'UNIQUE_VIOLATION',
        columns: unique[1]!.split(', ').map((c) => c.slice(c.indexOf('.') + 1)),
      };
    }
    if (/no such table/.test(message)) return { code: 'TABLE_MISSING', stale: true };
    if (/no such column|has no column named/.test(message)) return { code: 'COLUMN_MISSING', stale: true };
    if (/^SQLITE_(CONSTRAINT|MISMATCH|TOOBIG)/.test(code)) return { code: 'CONSTRAINT_VIOLATION' };
    if (/^SQLITE_(BUSY|LOCKED)/.test(code))
      return { code: 'CONFLICT', hasWaited: true, busy: code !== 'SQLITE_BUSY_SNAPSHOT' };
    if (code === 'SQLITE_FULL') return { code: 'DATABASE_FULL' };
    if (/^SQLITE_(CANTOPEN|IOERR|NOTADB|CORRUPT|READONLY)/.test(code))
      return { code: 'DATABASE_UNAVAILABLE' };
    return undefined;
  },
};
