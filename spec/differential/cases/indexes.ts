import { Field } from 'writegate';
import {
  engineInserting,
  engineUpdating,
  everywhere,
  inserting,
  table,
  updating,
} from '../../support/differential/tables.js';

const merging =
  (changes, target) =>
  ({ table, row }) =>
    table()
      .insert({ ...row(40, 'closed'), ...changes })
      .onConflict(target)
      .merge(['status']);

const CLASHES = {
  'an insert that clashes': inserting(40, { note: 'note 2' }),
  'an update that clashes': updating('r4', { note: 'note 2' }),
};

/** The database refuses this too, since `note` alone names no index that a merge can use. */
const NO_TARGET = { INVALID_INPUT: { 'a merge on its column': merging({ note: 'note 2' }, 'note') } };

const DEFERRED_PARENT = 'parent integer references $t (id) deferrable initially deferred';
const PARTIAL = [table(), "create unique index $t_live on $t (note) where status <> 'closed'"];
const OF_EXPRESSION = [table(), 'create unique index $t_lower on $t (lower(note))'];

export const INDEXES = [
  {
    title: 'a second unique key',
    ...everywhere(table('unique (note)')),
    calls: {
      ...CLASHES,
      'a merge on it': merging({ note: 'note 2' }, 'note'),
      'a merge on the key that clashes on it': merging({ note: 'note 4', status: 'open' }, 'id'),
    },
  },
  {
    title: 'a unique key with nulls in it',
    ...everywhere(table('a int, b int, unique (a, b)')),
    values: (n) => ({ a: n, b: null }),
    calls: { 'a merge on it, which meets no row': merging({ a: 2, status: 'open' }, ['a', 'b']) },
  },
  {
    title: 'a unique key whose nulls are not distinct',
    postgres: table('a int, b int, unique nulls not distinct (a, b)'),
    values: (n) => ({ a: n, b: null }),
    calls: { 'a merge on it': merging({ a: 2 }, ['a', 'b']) },
    refused: {
      VALIDATION_FAILED: { 'an illegal merge on it': merging({ a: 2, status: 'open' }, ['a', 'b']) },
    },
  },
  {
    title: 'a partial unique index',
    postgres: PARTIAL,
    sqlite: PARTIAL,
    calls: {
      ...CLASHES,
      'an insert beside a row that it leaves out': inserting(41, { note: 'note 21' }),
      'an insert that ignores any conflict': ({ table, row }) =>
        table()
          .insert([row(42), { ...row(43), note: 'note 2' }])
          .onConflict()
          .ignore(),
    },
    refused: NO_TARGET,
  },
  {
    title: 'a unique index on an expression',
    postgres: OF_EXPRESSION,
    sqlite: OF_EXPRESSION,
    calls: { 'an insert that clashes': inserting(40, { note: 'NOTE 2' }) },
  },
  {
    title: 'a unique index with a collation of its own',
    sqlite: [table(), 'create unique index $t_note on $t (note collate nocase)'],
    calls: {
      'a merge that meets a row in another case': merging({ note: 'NOTE 2' }, 'note'),
      'a merge of several rows that do': ({ table, row }) =>
        table()
          .insert([{ ...row(41, 'working'), note: 'NOTE 4' }, row(42), { ...row(43), note: 'Note 42' }])
          .onConflict('note')
          .merge(['status'])
          .returning('id'),
    },
  },
  {
    title: 'a unique index that is not valid',
    postgres: [
      table(),
      'create unique index $t_note on $t (note)',
      // This is how a CREATE INDEX CONCURRENTLY that fails leaves it.
      "update pg_index set indisvalid = false, indisready = false where indexrelid = '$t_note'::regclass",
    ],
    calls: CLASHES,
    refused: NO_TARGET,
  },
  {
    title: 'a deferred unique key',
    postgres: table('place int unique deferrable initially deferred'),
    fields: { place: Field.number() },
    values: (n) => ({ place: n }),
    calls: {
      'an update that clashes': updating('r4', { place: 2 }),
      'an update that shifts every row': ({ table }) => table().increment('place', 1),
      'a swap in a transaction': ({ knex, name }) =>
        knex.transaction(async (trx) => {
          await trx(name).where({ ref: 'r2' }).update({ place: 5 });
          await trx(name).where({ ref: 'r4' }).update({ place: 3 });
        }),
    },
  },
  {
    title: 'an exclusion constraint',
    postgres: table('during int4range, exclude using gist (during with &&)'),
    values: (n) => ({ during: `[${n},${n + 1})` }),
    calls: {
      'an insert that overlaps': inserting(40, { during: '[0,100)' }),
      'an insert that ignores the overlap': ({ table, row }) =>
        table()
          .insert([row(41), { ...row(42), during: '[0,9)' }])
          .onConflict()
          .ignore(),
    },
  },
  {
    title: 'a foreign key to the same table',
    ...everywhere(table('parent integer, foreign key (parent) references $t (id) on delete cascade')),
    calls: {
      'a parent that is not there': inserting(40, { parent: 99 }),
      'a child': inserting(41, { parent: 2 }),
      'a delete that cascades': ({ table }) => table().where({ ref: 'r2' }).del(),
    },
  },
  {
    title: 'a unique key that says ON CONFLICT IGNORE',
    sqlite: table('unique (note) on conflict ignore'),
    calls: {
      ...CLASHES,
      'an insert of a new row and one that clashes': ({ table, row }) =>
        table()
          .insert([row(41), { ...row(42), note: 'note 2' }])
          .returning('id'),
    },
  },
  {
    title: 'a unique key that says ON CONFLICT REPLACE',
    sqlite: table('unique (note) on conflict replace'),
    // Plain knex would delete the other record, and nothing would judge or record that.
    refused: {
      UNIQUE_VIOLATION: {
        'an insert that clashes': engineInserting(40, { note: 'note 2' }).engine,
        'an update that clashes': engineUpdating('r4', { note: 'note 2' }).engine,
      },
    },
  },
  {
    title: 'a column that takes its default in place of null',
    sqlite: table('amount integer not null on conflict replace default 7'),
    fields: { amount: Field.number() },
    calls: {
      'an insert of null': inserting(40, { amount: null }),
      'an update to null': updating('r2', { amount: null }),
    },
    engineCalls: { 'insert of null': engineInserting(41, { amount: null }) },
  },
  {
    title: 'a deferred foreign key',
    postgres: table(DEFERRED_PARENT),
    sqlite: table(DEFERRED_PARENT),
    calls: {
      'a parent that is not there': inserting(40, { parent: 99 }),
      'a child before its parent': ({ knex, name, row }) =>
        knex.transaction(async (trx) => {
          await trx(name).insert({ ...row(41), parent: 42 });
          await trx(name).insert(row(42));
        }),
    },
  },
  {
    title: 'a unique key that says ON CONFLICT ROLLBACK',
    sqlite: table('unique (note) on conflict rollback'),
    calls: { 'an insert that clashes': CLASHES['an insert that clashes'] },
  },
];
