import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf } from '../support/outcomes.js';
import { addTickets, ticket, unsynced } from './support.js';

const NONE = { mismatched: 0, mismatches: [] };
const mismatch = (recordId, state, lastState) => ({ recordId, field: 'status', state, lastState });

onEachDatabase('An audit', (db) => {
  const setStatus = (id, status) => db.knex('ticket').where({ id }).update({ status });

  it('names the columns that are missing, and refuses a table that is', async () => {
    expect(await codeOf(unsynced(db, [ticket()]).audit('ticket'))).to.equal('TABLE_MISSING');
    await db.knex.raw('create table ticket (id varchar(20) primary key, status varchar(20))');
    await addTickets(db, ['open']);
    expect(await unsynced(db, [ticket({ fields: { due: Field.date() } })]).audit('ticket')).to.eql({
      object: 'ticket',
      rows: 1,
      refused: 0,
      problems: [],
      states: { status: [{ state: 'open', count: 1, known: true }] },
      history: null,
      triggers: null,
      gaps: [
        'Columns that are missing were judged as null: title, due. Run engine.sync() or `writegate migrate`.',
      ],
    });
  });

  it('reports the rows whose state is not the last one in their history', async () => {
    const engine = await db.engine([ticket()]);
    await engine.insertMany(
      'ticket',
      ['a', 'b', 'c', 'd'].map((id) => ({ id, status: 'open' })),
    );
    await engine.update('ticket', 'c', { status: null });
    await setStatus('a', 'closed');
    await setStatus('b', null);
    await setStatus('c', 'open');
    const mismatches = [
      mismatch('a', 'closed', 'open'),
      mismatch('b', null, 'open'),
      mismatch('c', 'open', null),
    ];
    expect((await engine.audit('ticket')).history).to.eql({ mismatched: 3, mismatches });
    expect((await engine.audit('ticket', { limit: 1 })).history).to.eql({
      mismatched: 3,
      mismatches: [mismatches[0]],
    });
  });

  it('passes rows that have no history, that were cleared, or whose key was used before', async () => {
    const engine = await db.engine([ticket()]);
    await engine.insertMany(
      'ticket',
      ['t0', 'cleared', 'reused'].map((id) => ({ id, status: 'open' })),
    );
    await engine.update('ticket', 'cleared', { status: null });
    await engine.delete('ticket', 't0');
    await addTickets(db, ['closed', 'review']);
    await db.knex('ticket').where({ id: 'reused' }).delete();
    await engine.insert('ticket', { id: 'reused' });
    expect((await engine.audit('ticket')).history).to.eql(NONE);
  });

  it('compares states and keys that are numbers', async () => {
    const engine = await db.engine([
      ticket({ idType: 'increments', status: Field.number(), moves: { 0: [1] } }),
    ]);
    await engine.insertMany('ticket', [{ status: 0 }, { status: 0 }]);
    await setStatus(2, 1);
    expect((await engine.audit('ticket')).history.mismatches).to.eql([mismatch(2, '1', '0')]);
  });

  if (db.dialect !== 'postgres') return;

  it('raises no alarm for writes that land between its reads', async () => {
    const objects = [ticket({ moves: { a: ['b'], b: ['c'], c: ['a'] } })];
    const writer = await db.engine(objects);
    await writer.insert('ticket', { id: 't', status: 'a' });
    let moves = 0;
    const afterCreate = (connection, done) => {
      const query = connection.query.bind(connection);
      connection.query = (statement, ...rest) => {
        if (!/from writegate_history/.test(statement.text)) return query(statement, ...rest);
        return writer
          .update('ticket', 't', { status: 'abc'[++moves % 3] })
          .then(() => query(statement, ...rest));
      };
      done(null, connection);
    };
    const engine = createEngine({ knex: db.connect({ pool: { afterCreate } }), objects });
    expect([(await engine.audit('ticket')).history, moves]).to.eql([NONE, 4]);
  });

  it("compares a tenant's rows with the history of its own schema alone", async () => {
    const engine = await db.engine([ticket()]);
    await db.knex.raw('create schema other; create table other.ticket (like ticket including all)');
    const other = createEngine({
      knex: db.connect({ searchPath: ['other', 'public'] }),
      objects: [ticket()],
    });
    await other.insert('ticket', { id: 'both', status: 'review' });
    await engine.insertMany(
      'ticket',
      ['both', 'old'].map((id) => ({ id, status: 'open' })),
    );
    await db.knex('writegate_history').where({ record_id: 'old' }).update({ table_schema: null });
    await db.knex('other.ticket').insert({ id: 'old', status: 'closed' });
    expect([(await engine.audit('ticket')).history, (await other.audit('ticket')).history]).to.eql([
      NONE,
      NONE,
    ]);
    await db.knex('other.ticket').where({ id: 'both' }).update({ status: 'open' });
    expect((await other.audit('ticket')).history.mismatches).to.eql([mismatch('both', 'open', 'review')]);
  });
});
