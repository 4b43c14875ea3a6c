import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';

const flow = (transitions) => ({ type: 'state_machine', name: 'flow', field: 'status', transitions });
const Before = {
  name: 'ticket',
  fields: { status: Field.select(['open', 'done']) },
  validations: [flow({ open: ['done'], done: [] })],
};
const After = {
  name: 'ticket',
  fields: { ...Before.fields, code: Field.text({ unique: true }) },
  validations: [flow({ open: ['done'], done: ['open'] })],
};
const Team = { name: 'team', fields: { title: Field.text({ unique: true }) } };

onEachDatabase("A plan's statements", (db) => {
  async function planChange(options) {
    await db.engine([Before], { triggers: true });
    const engine = createEngine({ knex: db.knex, objects: [After, Team] });
    return { engine, statements: (await engine.plan(options)).statements };
  }

  it('are those that a sync then runs, and have a lock only on a table that exists', async () => {
    const { engine, statements } = await planChange();
    const hasLock = (name) =>
      statements.filter(({ table }) => table === name).map(({ lock }) => lock !== undefined);
    // PostgreSQL drops each new trigger first, in case it is there.
    const onTicket = db.dialect === 'postgres' ? [true, true, true, false, true] : [true, true, true, true];
    expect([hasLock('ticket'), hasLock('team')]).to.eql([onTicket, [false, false]]);
    expect(await engine.sync()).to.eql(statements.map(({ sql }) => sql));
  });

  if (db.dialect === 'postgres') {
    async function isBlocked(sql) {
      const attempt = db.knex.raw(`set local lock_timeout = '20ms'; ${sql}`);
      return attempt.then(
        () => false,
        ({ code }) => code === '55P03',
      );
    }

    it('block just what they say', async () => {
      await db.engine([Before], { capture: true });
      const { statements } = await planChange({ capture: false });
      const said = [];
      const found = [];
      for (const { sql, lock = '' } of statements) {
        said.push([sql, lock.includes('blocks reads'), lock.includes('writes')]);
        await db.knex.transaction(async (trx) => {
          await trx.raw(sql);
          found.push([sql, await isBlocked('select from ticket'), await isBlocked('delete from ticket')]);
        });
      }
      expect(found).to.eql(said);
    });

    it('say that capture triggers are to follow on a table that lacks a column', async () => {
      const { statements } = await planChange({ capture: true });
      expect(statements.filter(({ sql }) => sql.startsWith('--'))).to.eql([
        {
          sql: '-- The capture triggers of ticket follow, once its table is complete.',
          table: 'ticket',
          lock: 'blocks writes to the table until the migration ends',
        },
        { sql: '-- The capture triggers of team follow, once its table is complete.', table: 'team' },
      ]);
    });
  }
});
