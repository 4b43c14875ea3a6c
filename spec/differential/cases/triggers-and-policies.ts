import { Field } from 'writegate';
import { engineUpdating, postgresTrigger, table, updating } from '../../support/differential/tables.js';

const LOG = 'create table $t_log (id integer, status varchar(20))';
const WRITE_LOG = 'insert into $t_log select count(*), new.status from $t_log;';
const SHOUT = "update $t set note = upper(note) where id = new.id and ref like 'r1%';";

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
    title: 'a rule that writes another table',
    postgres: [
      table(),
      LOG,
      'create rule own as on delete to $t do also insert into $t_log values (old.id, old.status)',
    ],
    alsoWrites: ['$t_log'],
  },
];
