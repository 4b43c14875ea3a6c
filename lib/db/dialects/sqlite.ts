import { enclosedIn, groupIndexes, type ColumnSpec, type Dialect } from './dialect.js';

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

export const sqlite: Dialect = {
  name: 'sqlite',
  begin: 'begin immediate',
  locks: { update: '', share: '', skip: '' },
  supportsWritableCte: false,
  hasSingleWriter: true,
  failedStatementAbortsTransaction: false,
  chunkRows: 100,
  nowMs: "cast((julianday('now') - 2440587.5) * 86400000 as integer)",
  quote,
  literal: enclosedIn("'"),
  asText: (expression) => `cast(${expression} as text)`,
  among: (column) => `${column} in (select value from json_each(?))`,
  list: (values) => JSON.stringify(values),
  listed: 'json_each(?)',
  orIgnore: () => ' on conflict do nothing',
  columnTypes: () => Promise.resolve((column) => TYPES[column.type]),

  async describe(query, { schema = 'main', name }) {
    const catalog = await query(
      `select type, name from ${quote(schema)}.sqlite_master where tbl_name = ? collate nocase`,
      [name],
    );
    if (catalog.length === 0) return undefined;
    const columns = await query(
      'select name, lower(type), "notnull", dflt_value, pk, hidden from pragma_table_xinfo(?, ?)',
      [name, schema],
    );
    const indexes = groupIndexes(
      await query(
        `select l.name, c.name as part, l."unique", l.origin = 'pk' from pragma_index_list(?, ?) l,
           pragma_index_info(l.name, ?) c where not l.partial order by l.name, c.seqno`,
        [name, schema, schema],
      ),
    );
    // A primary key with no index of its own is the row's number.
    const rowid = indexes.some((index) => index.primary) ? undefined : columns.find((row) => row[4] === 1);
    if (rowid) indexes.push({ name: 'rowid', columns: [String(rowid[0])], unique: true, primary: true });
    return {
      columns: columns.map((row) => ({
        name: String(row[0]),
        type: String(row[1]),
        nullable: row[2] === 0,
        defaultSql: typeof row[3] === 'string' && row[3].toLowerCase() !== 'null' ? row[3] : undefined,
        auto: row === rowid,
        derived: row[5] !== 0,
        utc: true,
      })),
      indexes,
      triggers: catalog.filter(([type]) => type === 'trigger').map((row) => String(row[1])),
      isView: catalog.some(([type]) => type === 'view'),
    };
  },

  foreignKeysTo: (query, { schema = 'main', name }) =>
    query(
      `select t.name || ' ' || k.id as fk, ? as home, t.name, k."from", k."to" from ${quote(schema)}.sqlite_master t,
         pragma_foreign_key_list(t.name, ?) k where t.type = 'table' and k."table" = ? collate nocase`,
      [schema, schema, name],
    ),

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
    if (/^SQLITE_(CONSTRAINT|MISMATCH)/.test(code)) return { code: 'CONSTRAINT_VIOLATION' };
    if (/^SQLITE_(BUSY|LOCKED)/.test(code))
      return { code: 'CONFLICT', busy: code !== 'SQLITE_BUSY_SNAPSHOT' };
    if (code === 'SQLITE_FULL') return { code: 'DATABASE_FULL' };
    if (/^SQLITE_(CANTOPEN|IOERR|NOTADB|CORRUPT|READONLY)/.test(code))
      return { code: 'DATABASE_UNAVAILABLE' };
    return undefined;
  },
};
