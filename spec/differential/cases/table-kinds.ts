import { Field } from 'writegate';
import { inserting, table, updating } from '../../support/differential/tables.js';

const VIEW = 'create view $t as select * from $t_base';
const base = (id) => table('', { name: '$t_base', id, ref: 'unique', status: "varchar(20) default 'open'" });
const strict = (id, options) =>
  `create table $t (id ${id} primary key, ref text, status text, note text, amount int, extra any) ${options}`;

const NUMBERED_VIEW = {
  takesTriggers: false,
  key: null,
  counter: 'id',
  counted: '$t_base',
  calls: {
    'an insert with no state': ({ table }) => table().insert({ ref: 'r40' }).returning('*'),
    'an insert with a key and no state': ({ table }) =>
      table().insert({ id: 100, ref: 'r41' }).returning('*'),
  },
};

export const TABLE_KINDS = [
  {
    title: 'a view of a table that has defaults',
    postgres: [base('serial primary key'), VIEW],
    ...NUMBERED_VIEW,
  },
  {
    title: 'a view of a table that has defaults',
    mysql: [base('int auto_increment primary key'), VIEW],
    ...NUMBERED_VIEW,
    // A role that lacks SHOW VIEW cannot learn that `ref` is unique, or that a key which it gives is a number of the table's.
    merges: false,
    calls: { 'an insert with no state': NUMBERED_VIEW.calls['an insert with no state'] },
  },
  {
    title: 'a view with a check option',
    postgres: [base('int primary key'), `${VIEW} where note <> 'hidden' with check option`],
    mysql: [base('int primary key'), `${VIEW} where note <> 'hidden' with check option`],
    takesTriggers: false,
    calls: {
      'an insert outside it': inserting(40, { note: 'hidden' }),
      'an update that leaves it': updating('r2', { note: 'hidden' }),
    },
  },
  {
    title: 'a table that is partitioned by its key',
    postgres: [
      table('', { options: 'partition by range (id)' }),
      'create table $t_low partition of $t for values from (0) to (4)',
      'create table $t_high partition of $t for values from (4) to (100)',
    ],
    mysql: table('', {
      options:
        'partition by range (id) (partition low values less than (4), partition high values less than (100))',
    }),
    calls: { 'a row that no partition takes': inserting(100) },
  },
  {
    title: 'a table whose rows change partition with their state',
    postgres: [
      table('', { id: 'serial', options: 'partition by list (status)' }),
      "create table $t_open partition of $t for values in ('open')",
      'create table $t_rest partition of $t default',
    ],
    merges: false,
  },
  {
    title: 'a table that another inherits from',
    postgres: [table(), 'create table $t_child (extra int) inherits ($t)'],
  },
  { title: 'an unlogged table', postgres: table().replace('create', 'create unlogged') },
  {
    title: 'a STRICT table',
    sqlite: strict('integer', 'strict'),
    fields: { amount: Field.number() },
    values: (n) => ({ amount: n, extra: `00${n}` }),
    calls: { 'a value of the wrong type': updating('r2', { note: Buffer.from('a') }) },
  },
  { title: 'a table WITHOUT ROWID', sqlite: table('', { options: 'without rowid' }) },
  {
    title: 'a STRICT table WITHOUT ROWID',
    sqlite: strict('text', 'strict, without rowid'),
    key: (n) => `k${n}`,
  },
  {
    title: 'a table whose own columns are called rowid and oid',
    sqlite: table('rowid text, oid text', { id: 'text primary key' }),
    key: (n) => `k${n}`,
    values: (n) => ({ rowid: `row ${n}`, oid: 'same' }),
  },
];
