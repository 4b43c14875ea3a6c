import { Field } from 'writegate';
import { engineUpdating, everywhere, inserting, table, updating } from '../../support/differential/tables.js';

const toSnakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const toCamelCase = (name) => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

function withCamelCaseKeys(result) {
  if (Array.isArray(result)) return result.map(withCamelCaseKeys);
  if (result?.constructor !== Object) return result;
  return Object.fromEntries(Object.entries(result).map(([name, value]) => [toCamelCase(name), value]));
}

export const SETTINGS = [
  {
    title: 'a knex that maps names',
    ...everywhere(table('unit_count integer, last_remark text, not_declared text')),
    config: {
      wrapIdentifier: (name, quote) => quote(toSnakeCase(name)),
      postProcessResponse: withCamelCaseKeys,
    },
    fields: { unitCount: Field.number(), lastRemark: Field.text() },
    values: (n) => ({ unitCount: n, lastRemark: `remark ${n}` }),
    reads: { unitCount: 1 },
    calls: { 'an insert of an undeclared column': inserting(40, { notDeclared: 'a' }) },
  },
  {
    title: 'a search path whose first schema has none of the tables',
    postgres: ['create schema other; grant usage on schema other to public', table()],
    session: 'set search_path = other, public',
  },
  {
    title: 'a session whose transactions are serializable',
    postgres: table(),
    session: 'set default_transaction_isolation = serializable',
  },
  {
    title: 'a lax sql_mode',
    mysql: table(
      "title varchar(20) character set utf8mb3, amount int not null default 5, size enum('S', 'M')",
    ),
    session: "set sql_mode = 'NO_ENGINE_SUBSTITUTION'",
    fields: { title: Field.text(), amount: Field.number(), size: Field.text() },
    calls: { 'undeclared text that is cut': updating('r2', { note: 'x'.repeat(50) }) },
    engineCalls: {
      'update with a character that the column lacks': engineUpdating('r2', { title: 'hi 😀' }),
      'update to a null that becomes zero': engineUpdating('r2', { amount: null }),
    },
  },
  {
    title: 'a lax sql_mode and an ENUM that lacks a state',
    mysql: table('', { status: "enum('open', 'working')" }),
    session: "set sql_mode = ''",
    fields: { status: Field.select({ options: ['open', 'working', 'closed'], required: true }) },
    hasUsualCalls: false,
    calls: {
      'an insert': ({ table, row }) => table().insert(row(1)),
      'a move': updating('r1', { status: 'working' }),
    },
    refused: { CONSTRAINT_VIOLATION: { 'a move to that state': updating('r1', { status: 'closed' }) } },
  },
  {
    title: 'an sql_mode that changes the syntax',
    mysql: table(),
    session: "set sql_mode = 'ANSI,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,PAD_CHAR_TO_FULL_LENGTH'",
  },
  {
    title: 'a driver that gives numbers and times as text',
    mysql: table('total decimal(8, 2), big bigint, at datetime'),
    connection: { supportBigNumbers: true, bigNumberStrings: true, dateStrings: true },
    values: (n) => ({ total: n + 0.5, big: n, at: '2025-06-01 12:00:00' }),
  },
  {
    title: 'a session that forbids updates with no key',
    mysql: table('', { ref: 'unique' }),
    session: 'set sql_safe_updates = 1',
  },
  {
    title: 'a session whose strings take backslashes',
    postgres: table(),
    session: 'set standard_conforming_strings = off',
    values: (n) => ({ note: `a\\${n}'` }),
  },
];
