import { expect } from 'chai';
import { createEngine, defineEffect, Field, SYSTEM_ACTOR } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { codeOf, failure, fakeClock, pathOf, pick, range, refusal, until } from '../support/outcomes.js';
import { folder, writegate } from '../support/processes.js';
import { watched } from '../support/statements.js';
import { claims, newTicket, oldTicket, ticket } from '../support/tickets.js';

const RENAME = ['status', 'review', 'in_review'];
const inReview = (count) => range(count).map(() => ({ status: 'review' }));

onEachDatabase('renameState', (db) => {
  it('changes only the state, even of records that break a rule, with one entry each and no effect', async () => {
    const clock = fakeClock();
    const effects = [defineEffect({ name: 'e', on: { object: 'claim', events: ['update'] }, run() {} })];
    const old = await db.engine([], { lifecycles: [claims(['review'])], clock, triggers: true });
    await old.insertMany('claim', [{ status: 'open' }, ...inReview(5100)], {
      ...EXEMPT,
      actor: { id: 'ann' },
    });
    const before = await old.list('claim', { limit: 6000 });
    clock.advance(5000);

    const lifecycle = claims(['review', 'in_review']);
    const rule = { type: 'script', name: 'titled', condition: 'record.title == null' };
    const lifecycles = [{ ...lifecycle, object: { ...lifecycle.object, validations: [rule] } }];
    const engine = await db.engine([], { lifecycles, effects, clock });
    const report = await engine.renameState('claim', ...RENAME, { actor: { id: 'bob' }, reason: 'Clearer' });
    expect(report).to.eql({ renamed: 5100, remaining: 0 });
    expect(await engine.list('claim', { limit: 6000 })).to.eql(
      before.map((record) => ({ ...record, status: record.status === 'open' ? 'open' : 'in_review' })),
    );
    expect([await db.count('writegate_history'), await engine.runs.list()]).to.eql([5101 + 5100, []]);
    const { id } = before.find(({ status }) => status === 'review');
    expect((await engine.history('claim', id)).at(-1)).to.eql({
      field: 'status',
      from: 'review',
      to: 'in_review',
      actorId: 'bob',
      at: '2030-01-15T12:00:05.000Z',
      source: 'rename',
      reason: 'Clearer',
    });
  });

  it('reports each batch, stops when asked, and goes on when it is run again', async () => {
    const engine = await db.engine([newTicket()]);
    await engine.insertMany('ticket', inReview(5), EXEMPT);
    const stop = new AbortController();
    const seen = [];
    const onProgress = (progress) => seen.push(progress) === 2 && stop.abort();
    const first = await engine.renameState('ticket', ...RENAME, {
      batchSize: 2,
      onProgress,
      signal: stop.signal,
    });
    expect([seen, first]).to.eql([
      [
        { renamed: 2, remaining: 3 },
        { renamed: 4, remaining: 1 },
      ],
      { renamed: 4, remaining: 1 },
    ]);
    expect(await engine.renameState('ticket', ...RENAME)).to.eql({ renamed: 1, remaining: 0 });
    expect(await db.count('writegate_history')).to.equal(10);
  });

  it('stops when asked, though it has found nothing to rename', async () => {
    const { knex, verbsOf } = watched(db);
    const engine = await db.engine([newTicket()], { knex });
    const countReads = async (signal) => {
      const verbs = await verbsOf(() => engine.renameState('ticket', ...RENAME, { signal }));
      return verbs.filter((verb) => verb === 'select').length;
    };
    await countReads();
    expect([await countReads(), await countReads(AbortSignal.abort())]).to.eql([3, 2]);
  });

  it('lets the rest of the process run between two batches', async () => {
    const engine = await db.engine([newTicket()]);
    await engine.insertMany('ticket', inReview(2), EXEMPT);
    const stop = new AbortController();
    const onProgress = () => setImmediate(() => stop.abort());
    const options = { batchSize: 1, onProgress, signal: stop.signal };
    expect(await engine.renameState('ticket', ...RENAME, options)).to.eql({ renamed: 1, remaining: 1 });
  });

  it('keeps the version and the stamps on a table that writes by itself', async () => {
    const engine = await db.engine([], { lifecycles: [claims(['review', 'in_review'])], clock: fakeClock() });
    const { id } = await engine.insert('claim', { status: 'review' }, EXEMPT);
    const BY_ITSELF = {
      mysql: 'alter table claim modify updated_at datetime(3) null on update current_timestamp(3)',
      postgres: 'alter table claim add column size integer generated always as (length(status)) stored',
      sqlite: 'create trigger mine after update on claim begin select 1; end',
    };
    await db.knex.raw(BY_ITSELF[db.dialect]);
    await engine.sync();
    const before = await engine.get('claim', id);
    await engine.renameState('claim', ...RENAME);
    expect(await engine.get('claim', id)).to.eql({ ...before, status: 'in_review' });
  });

  it('leaves pending what follows an effect, though the record has been edited too', async () => {
    const effect = defineEffect({ name: 'assess', onSuccess: 'close', run() {} });
    const define = (waiting) => ({
      lifecycles: [
        claims(waiting, { transitions: { submit: { from: 'open', to: waiting.at(-1), effects: [effect] } } }),
      ],
    });
    const old = await db.engine([], define(['review']));
    const { id } = await old.insert('claim', {});
    await old.lifecycles.fire('claims', id, 'submit');
    await old.update('claim', id, { title: 'edited' });

    const engine = await db.engine([], define(['review', 'in_review']));
    await engine.renameState('claim', ...RENAME);
    await engine.worker().drain();
    expect(await pathOf(engine, 'claim', id)).to.eql([
      '>open',
      'open>review',
      'review>in_review',
      'in_review>closed',
    ]);
  });

  it('has no deadline fire twice, though a worker that lacks the new name sweeps in between', async () => {
    const clock = fakeClock();
    const define = (waiting) => {
      const remind = { from: waiting, to: waiting, route: ({ record }) => record.status };
      const triggers = { due: { transition: 'remind', when: waiting, at: 'due' } };
      return { lifecycles: [claims(waiting, { transitions: { remind }, triggers })], clock };
    };
    const old = await db.engine([], define(['review']));
    const { id } = await old.insert('claim', { due: clock() });
    await old.lifecycles.fire('claims', id, 'submit');
    await old.worker().drain();

    const engine = await db.engine([], define(['review', 'in_review']));
    await engine.renameState('claim', ...RENAME);
    await old.worker().drain();
    await engine.worker().drain();
    expect(await pathOf(engine, 'claim', id)).to.eql([
      '>open',
      'open>review',
      'review>review',
      'review>in_review',
    ]);
  });

  it('has a record that was cleared from the old state move on from the new one', async () => {
    const old = await db.engine([oldTicket()]);
    const [cleared] = await old.insertMany('ticket', [{ status: 'review' }, {}], EXEMPT);
    await old.update('ticket', cleared.id, { status: null });
    const engine = await db.engine([
      ticket(['open', 'in_review', 'closed'], { open: ['in_review'], in_review: ['closed'] }),
    ]);
    expect(await engine.renameState('ticket', ...RENAME)).to.eql({ renamed: 1, remaining: 0 });
    expect(await engine.renameState('ticket', ...RENAME)).to.eql({ renamed: 0, remaining: 0 });
    expect(await refusal(engine.update('ticket', cleared.id, { status: 'open' }))).to.eql([
      'status:invalid_transition',
    ]);
  });

  it('tells apart names that differ only in case, and renames numbers and plain options', async () => {
    const fields = { step: Field.number(), size: Field.select(['small', 'Big', 'big']) };
    const steps = { type: 'state_machine', name: 'steps', field: 'step', transitions: { 1: [], 2: [] } };
    const engine = await db.engine([{ name: 'box', fields, validations: [steps] }]);
    const { id } = await engine.insert('box', { step: 1, size: 'Big' });
    await engine.insert('box', { step: 2, size: 'big' });
    expect([
      await engine.renameState('box', 'size', 'Big', 'big'),
      await engine.renameState('box', 'step', 1, 2),
    ]).to.eql(Array(2).fill({ renamed: 1, remaining: 0 }));
    expect(pick(await engine.get('box', id), 'step', 'size')).to.eql({ step: 2, size: 'big' });
  });

  it('names the record that a unique index keeps from the new name', async () => {
    const engine = await db.engine([newTicket({ indexes: [{ fields: ['title', 'status'], unique: true }] })]);
    const rows = [
      { id: 'a', title: 'free', status: 'review' },
      { id: 'b', title: 'taken', status: 'review' },
      { id: 'c', title: 'taken', status: 'in_review' },
    ];
    await engine.insertMany('ticket', rows, EXEMPT);
    const { message } = await failure(engine.renameState('ticket', ...RENAME));
    expect(message).to.equal('ticket: [b] Another ticket has the same title and status.');
    await engine.delete('ticket', 'c');
    expect(await engine.renameState('ticket', ...RENAME)).to.eql({ renamed: 2, remaining: 0 });
  });

  it("stays within its actor's scope", async () => {
    const scope = ({ actor }) => (actor.isSystem ? undefined : { title: actor.id });
    const engine = await db.engine([newTicket()], { scope });
    const rows = ['ann', 'bob', 'bob'].map((title) => ({ title, status: 'review' }));
    await engine.insertMany('ticket', rows, { ...EXEMPT, actor: SYSTEM_ACTOR });
    expect(await engine.renameState('ticket', ...RENAME, { actor: { id: 'ann' } })).to.eql({
      renamed: 1,
      remaining: 0,
    });
    expect(await engine.renameState('ticket', ...RENAME)).to.eql({ renamed: 2, remaining: 0 });
  });

  it('refuses a rename that makes no sense, and says why', async () => {
    const engine = createEngine({ knex: db.knex, objects: [newTicket()] });
    const messageOf = async (...args) => (await failure(engine.renameState('ticket', ...args))).message;
    expect([
      await messageOf('status', 'review', 'in_reviw'),
      await messageOf('status', 'open', 'review'),
      await messageOf('status', 'open', 'open'),
      await messageOf('status', null, 'open'),
      await messageOf('title', 'a', 'b'),
    ]).to.eql([
      '"in_reviw" is not a state of ticket.status. Did you mean "in_review"?',
      '"review" is retired, so no record may enter it.',
      'The old name and the new one are both "open".',
      'from must be a state, not null.',
      'ticket.title has no state machine, and is not a single select.',
    ]);
    expect(await codeOf(engine.renameState('ticket', ...RENAME, { batchSize: 0 }))).to.equal('INVALID_INPUT');
  });

  if (db.dialect !== 'sqlite') {
    it('holds no record while it waits for another, and leaves one that has moved on', async () => {
      const engine = await db.engine([newTicket()]);
      await engine.insertMany(
        'ticket',
        ['a', 'b'].map((id) => ({ id, status: 'review' })),
        EXEMPT,
      );
      const trx = await db.connect().transaction({ isolationLevel: 'read committed' });
      await engine.update('ticket', 'b', { status: 'closed' }, { trx });
      const renaming = engine.renameState('ticket', ...RENAME);
      await until(async () => (await engine.get('ticket', 'a')).status === 'in_review');
      await engine.update('ticket', 'a', { title: 'edited' }, { trx });
      await trx.commit();
      expect(await renaming).to.eql({ renamed: 1, remaining: 0 });
      expect(await pathOf(engine, 'ticket', 'b')).to.eql(['>review', 'review>closed']);
    });
  }
});

describe('writegate rename-state', () => {
  it('renames, and says what it did', async () => {
    const seeds = [{ object: 'ticket', externalId: 'title', records: [{ title: 'a', status: 'review' }] }];
    const config = { database: 'app.sqlite', objects: [newTicket()], seeds };
    const cwd = folder({ 'writegate.config.mjs': `export default ${JSON.stringify(config)};` });
    await writegate(['seed'], { cwd });
    const results = [];
    for (const to of ['in_review', 'in_review', 'gone']) {
      const { code, stdout } = await writegate(['rename-state', 'ticket', 'status', 'review', to], { cwd });
      results.push([code, stdout.trim()]);
    }
    expect(results).to.eql([
      [0, 'Renamed "review" to "in_review" in 1 record.'],
      [0, 'No record is in "review".'],
      [2, ''],
    ]);
  });
});
