import { Field, ObjectSchema } from 'writegate';
import {
  engineUpdating,
  inserting,
  postgresTrigger,
  table,
  updating,
} from '../../support/differential/tables.js';

const LOG = 'create table $t_log (id integer, status varchar(20))';
const WRITE_LOG = 'insert into $t_log select count(*), new.status from $t_log;';
const SHOUT = "update $t set note = upper(note) where id = new.id and ref like 'r1%';";
const SECURED = 'alter table $t enable row level security';

const Profile = ObjectSchema.create({ name: 'profile', systemFields: false, fields: { name: Field.text() } });

export const TRIGGERS_AND_POLICIES = [
  {
    title: 'a trigger that rewrites the row',
    postgres: [
      table(),
      postgresTrigger(
        'before update',
        "new.note = upper(new.note); if new.note = 'REOPEN' then new.status = 'open'; end if; return new;",
      ),
    ],
    mysql: [
      table(),
      `create trigger $t_own before update on $t for each row
       set new.note = upper(new.note), new.status = if(new.note = 'REOPEN', 'open', new.status)`,
    ],
    // They would refuse the illegal move first, with the database's own error.
    takesTriggers: false,
    fields: { note: Field.text() },
    calls: { 'an update that it turns into a legal move': updating('r2', { note: 'reopen' }) },
    engineCalls: { 'update that it turns into a legal move': engineUpdating('r12', { note: 'reopen' }) },
    refused: {
      VALIDATION_FAILED: {
        'an update that it turns into an illegal move': updating('r1', { note: 'reopen' }),
      },
    },
  },
  {
    title: 'a trigger that updates the row afterwards',
    postgres: [table(), postgresTrigger('after insert', `${SHOUT} return null;`)],
    sqlite: [table(), `create trigger $t_own after insert on $t begin ${SHOUT} end`],
    fields: { note: Field.text() },
    reads: { note: 'NOTE 1' },
  },
  {
    title: 'a trigger that writes another table',
    postgres: [table(), LOG, postgresTrigger('after update', `${WRITE_LOG} return null;`)],
    mysql: [table(), LOG, `create trigger $t_own after update on $t for each row begin ${WRITE_LOG} end`],
    sqlite: [table(), LOG, `create trigger $t_own after update on $t begin ${WRITE_LOG} end`],
    alsoWrites: ['$t_log'],
  },
  {
    title: 'a trigger that raises an error',
    postgres: [
      table(),
      postgresTrigger(
        'before insert',
        "if new.note = 'bad' then raise exception 'no bad notes'; end if; return new;",
      ),
    ],
    mysql: [
      table(),
      `create trigger $t_own before insert on $t for each row
       if new.note = 'bad' then signal sqlstate '45000' set message_text = 'no bad notes'; end if`,
    ],
    sqlite: [
      table(),
      "create trigger $t_own before insert on $t when new.note = 'bad' begin select raise(abort, 'no bad notes'); end",
    ],
    calls: {
      'an insert that it refuses': inserting(40, { note: 'bad' }),
      'a good row and one that it refuses': ({ table, row }) =>
        table().insert([row(41), { ...row(42), note: 'bad' }]),
    },
    refused: {
      CONSTRAINT_VIOLATION: {
        "the engine's insert": ({ engine, name, row }) => engine.insert(name, { ...row(40), note: 'bad' }),
      },
    },
  },
  {
    title: 'a trigger that passes over some rows',
    postgres: [
      table(),
      postgresTrigger(
        'before insert or update',
        "if new.note = 'skip' then return null; end if; return new;",
      ),
    ],
    sqlite: [
      table(),
      "create trigger $t_insert before insert on $t when new.note = 'skip' begin select raise(ignore); end",
      "create trigger $t_update before update on $t when new.note = 'skip' begin select raise(ignore); end",
    ],
    calls: {
      'an update that it passes over': updating('r2', { note: 'skip', status: 'closed' }),
      'a good row and one that it passes over': ({ table, row }) =>
        table()
          .insert([{ ...row(41), note: 'skip' }, row(42)])
          .returning('id'),
    },
  },
  {
    title: 'a trigger that keeps deleted rows',
    postgres: [
      table(),
      postgresTrigger('before delete', "update $t set note = 'gone' where id = old.id; return null;"),
    ],
    sqlite: [
      table(),
      "create trigger $t_own before delete on $t begin update $t set note = 'gone' where id = old.id; select raise(ignore); end",
    ],
  },
  {
    title: 'policies that differ by command',
    needsRole: true,
    postgres: [
      table(),
      SECURED,
      `create policy reads on $t for select using (note <> 'hidden');
       create policy adds on $t for insert with check (note <> 'foreign');
       create policy changes on $t for update using (note <> 'frozen') with check (note <> 'foreign');
       create policy deletes on $t for delete using (note <> 'frozen')`,
    ],
    calls: {
      'an insert that they refuse': inserting(40, { note: 'foreign' }),
      'an update that they refuse': updating('r4', { note: 'foreign' }),
      'an update that freezes a row': updating('r2', { note: 'frozen' }),
      'an update of the frozen row and another': ({ table }) =>
        table().whereIn('ref', ['r2', 'r5']).update({ status: 'closed' }),
      'a delete of the frozen row and another': ({ table }) => table().whereIn('ref', ['r2', 'r5']).del(),
      'an insert of a row that they hide': ({ table, row }) => table().insert({ ...row(41), note: 'hidden' }),
      'an update of the hidden row': updating('r41', { status: 'working' }),
    },
    refused: {
      PERMISSION_DENIED: { 'an insert that returns a row that they hide': inserting(42, { note: 'hidden' }) },
    },
  },
  {
    title: 'a policy that allows only inserts',
    needsRole: true,
    postgres: [
      table('', { id: 'serial primary key' }),
      SECURED,
      'create policy adds on $t for insert with check (true)',
    ],
    key: null,
    counter: 'id',
    hasUsualCalls: false,
    calls: {
      'an insert': ({ table, row }) => table().insert(row(1)),
      'an insert of several rows': ({ table, row }) =>
        table().insert([
          { ...row(2), id: 20 },
          { ...row(3), id: 30 },
        ]),
      'an update': updating('r1', { status: 'working' }),
    },
    refused: {
      PERMISSION_DENIED: { 'an insert that returns its row': inserting(4) },
      VALIDATION_FAILED: {
        'an insert in a late state': ({ table, row }) => table().insert(row(5, 'closed')),
      },
    },
  },
  {
    title: 'a lookup whose target a policy lets the role read and not change',
    postgres: [
      `create table profile (id text primary key, name text); insert into profile values ('ann'), ('bob');
       alter table profile enable row level security; create policy reads on profile for select using (true)`,
      table('assignee text references profile'),
    ],
    others: [Profile],
    fields: { assignee: Field.lookup('profile') },
    values: (n) => ({ assignee: n % 2 ? 'ann' : 'bob' }),
    refused: { VALIDATION_FAILED: { 'a target that is not there': updating('r2', { assignee: 'eve' }) } },
  },
  {
    title: 'a rule that writes another table',
    postgres: [
      table(),
      LOG,
      'create rule own as on delete to $t do also insert into $t_log values (old.id, old.status)',
    ],
    alsoWrites: ['$t_log'],
  },
];
