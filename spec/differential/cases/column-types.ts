import { Field } from 'writegate';
import {
  engineInserting,
  engineUpdating,
  everywhere,
  inserting,
  table,
  updating,
} from '../../support/differential/tables.js';

const STATES = "('open', 'working', 'closed')";
const among = (n, ...choices) => choices[n % choices.length];

const FIXED_WIDTH = {
  ...everywhere(table('currency char(3), code char(6)')),
  values: (n) => ({ currency: among(n, 'EUR', 'USD', 'GBP'), code: `c${n}` }),
};

const GENERATED = {
  ...everywhere(table('amount integer, doubled integer generated always as (amount * 2) stored')),
  values: (n) => ({ amount: n }),
};

export const COLUMN_TYPES = [
  { title: 'undeclared text of a fixed width', ...FIXED_WIDTH },
  {
    title: 'declared text of a fixed width',
    ...FIXED_WIDTH,
    fields: { currency: Field.text(), code: Field.text() },
    reads: { currency: 'USD', code: 'c1' },
    engineCalls: { 'insert with trailing spaces': engineInserting(40, { code: 'a  ' }) },
  },
  {
    title: 'a state of a fixed width',
    ...everywhere(table('', { status: 'char(10)' })),
    reads: { status: 'open' },
  },
  {
    title: 'enum types with names in mixed case, in another schema',
    postgres: [
      `create type "OrderStatus" as enum ${STATES}`,
      `create schema other; grant usage on schema other to public; create type other."Size" as enum ('S', 'M')`,
      table('size other."Size", sizes other."Size"[]', { status: '"OrderStatus"' }),
    ],
    values: (n) => ({ size: among(n, 'S', 'M'), sizes: ['S', 'M'] }),
    calls: { 'a value that is not in the enum': updating('r2', { size: 'XL' }) },
  },
  {
    title: 'domains, and domains of domains',
    postgres: [
      `create domain "State" as text check (value in ${STATES}) default 'open'`,
      'create domain positive as numeric(6, 2) check (value > 0); create domain price as positive not null',
      'create domain currency as char(3)',
      table('price price, currency currency', { status: '"State"' }),
    ],
    fields: { price: Field.number() },
    values: (n) => ({ price: n + 0.25, currency: 'USD' }),
    reads: { price: 1.25 },
    calls: {
      'a value that the domain refuses': updating('r2', { price: -1 }),
      "the domain's default": inserting(40, { status: undefined }),
    },
    refused: { VALIDATION_FAILED: { 'a value that would be rounded': updating('r2', { price: 1.555 }) } },
  },
  {
    title: "PostgreSQL's other types",
    postgres: table(
      'flags bit(4), tags text[], doc jsonb, body json, bytes bytea, host inet, span interval, during int4range, cost money',
    ),
    values: (n) => ({
      flags: among(n, '0101', '1100'),
      tags: [`a,"${n}`, 'NULL'],
      doc: { n, list: [null] },
      body: `{"b": ${n},  "a": 1}`,
      bytes: Buffer.from([0, n, 255]),
      host: `10.0.0.${n}/8`,
      span: `1 month ${n} seconds`,
      during: `[0,${n}]`,
      cost: `${n}.50`,
    }),
  },
  {
    title: 'declared text in columns that respell it',
    postgres: table('host inet, token uuid, span interval'),
    fields: { host: Field.text(), token: Field.text(), span: Field.text() },
    values: (n) => ({
      host: `10.0.0.${n}`,
      token: 'ABCDEF00000040008000000000000000',
      span: `${n * 60} min`,
    }),
  },
  {
    title: 'a state in an ENUM',
    mysql: table("size enum('S', 'M'), marks set('a', 'b', 'c')", { status: `enum${STATES}` }),
    fields: { size: Field.text(), marks: Field.text() },
    values: (n) => ({ size: among(n, 's', 'M'), marks: among(n, 'c,a', 'b,b') }),
    reads: { size: 'M', marks: 'b' },
  },
  {
    title: 'a boolean in an ENUM of digits',
    mysql: table("active enum('0', '1')"),
    fields: { active: Field.boolean() },
    hasUsualCalls: false,
    calls: { 'a true value': inserting(1, { active: '1' }), 'a false value': inserting(2, { active: '0' }) },
    engineCalls: {
      insert: { ...engineInserting(3, { active: true }), plain: inserting(3, { active: '1' }) },
      update: { ...engineUpdating('r1', { active: false }), plain: updating('r1', { active: '0' }) },
    },
  },
  {
    title: "MySQL's other types",
    mysql: table(
      'flags bit(4), doc json, bytes varbinary(8), padded binary(4), made year, ratio float, big bigint unsigned',
    ),
    values: (n) => ({
      flags: n % 16,
      doc: `{"n": ${n}}`,
      bytes: Buffer.from([0, n, 255]),
      padded: Buffer.from([n]),
      made: 2000 + n,
      ratio: n / 7,
      big: String(2n ** 63n + BigInt(n)),
    }),
  },
  {
    title: 'an invisible column',
    mysql: table('secret int invisible default 3'),
    values: (n) => ({ secret: n }),
  },
  {
    title: 'columns whose affinity converts what they are given',
    sqlite: table('anything, digits numeric, words text, bytes blob'),
    values: (n) => ({ anything: among(n, n, `${n}`), digits: `0${n}.0`, words: n, bytes: Buffer.from([n]) }),
  },
  {
    title: 'declared text in a column of numeric affinity',
    sqlite: table('zip string'),
    fields: { zip: Field.text() },
    values: (n) => ({ zip: `00${n}` }),
  },
  {
    title: 'exact decimals',
    postgres: table('total numeric(30, 4)'),
    mysql: table('total decimal(30, 4)'),
    sqlite: table('total text'),
    fields: { total: Field.number({ exact: true, scale: 4 }) },
    values: (n) => ({ total: `12345678901234567890${n}.1234` }),
    reads: { total: '123456789012345678901.1234' },
  },
  {
    title: 'an undeclared generated column',
    ...GENERATED,
    calls: { 'a value for it': updating('r2', { doubled: 1 }) },
  },
  {
    title: 'a generated column that a rule bounds',
    ...GENERATED,
    fields: { amount: Field.number(), doubled: Field.number({ readonly: true, max: 100 }) },
    reads: { doubled: 2 },
    refused: { VALIDATION_FAILED: { 'a value that takes it too far': updating('r2', { amount: 51 }) } },
  },
  {
    title: 'a state that has a default',
    ...everywhere(table('', { status: "varchar(20) not null default 'open'" })),
    calls: {
      'an insert with no state': ({ table }) => table().insert({ id: 40, ref: 'r40' }).returning('*'),
    },
  },
  {
    title: 'columns with awkward names',
    postgres: table('"order" int, "Mixed Case" text, "it\'s" text'),
    mysql: table("`order` int, `Mixed Case` text, `it's` text"),
    sqlite: table("`order` int, `Mixed Case` text, `it's` text"),
    values: (n) => ({ order: n, 'Mixed Case': `?${n}`, "it's": '\\' }),
  },
  {
    title: 'declared booleans and JSON',
    postgres: table('active boolean, legacy smallint, doc json'),
    mysql: table('active tinyint(1), legacy bit(1), doc json'),
    sqlite: table('active boolean, legacy integer, doc text'),
    fields: { active: Field.boolean(), legacy: Field.boolean(), doc: Field.json() },
    hasUsualCalls: false,
    calls: {
      'an insert': inserting(1, { active: true, legacy: 1, doc: '{"b": 1,  "a": [1.0]}' }),
      'an update': updating('r1', { active: false, legacy: 0, doc: 'null' }),
    },
  },
  {
    title: 'declared numbers in floats',
    postgres: table('ratio real, wide double precision'),
    mysql: table('ratio float, wide double'),
    sqlite: table('ratio real, wide double'),
    fields: { ratio: Field.number(), wide: Field.number() },
    values: (n) => ({ ratio: n / 10, wide: n / 7 }),
    reads: { ratio: 0.1, wide: 1 / 7 },
  },
  {
    title: 'text in Latin-1',
    mysql: table('', { options: 'character set latin1' }),
    fields: { note: Field.text() },
    values: (n) => ({ note: `café ${n}` }),
    calls: { 'a character that it lacks': updating('r2', { note: '😀' }) },
  },
  {
    title: 'a default with a question mark, and a dropped column',
    ...everywhere([
      table("gone integer, asked varchar(20) default 'why?'"),
      'alter table $t drop column gone',
    ]),
    calls: {
      'a merge of the default': ({ table, row }) => table().insert(row(2)).onConflict('id').merge(['asked']),
    },
  },
];
