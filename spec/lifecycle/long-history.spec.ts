import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { codeOf, gate, range, refusal } from '../support/outcomes.js';

const Doc = ObjectSchema.create({
  name: 'doc',
  fields: { status: Field.select(['open']), note: Field.text() },
});
const docs = defineLifecycle({
  name: 'docs',
  object: Doc,
  initial: 'open',
  states: ['open'],
  transitions: { comment: { from: 'open', to: 'open', effects: [defineEffect({ name: 'tell', run() {} })] } },
});

async function setUp(db) {
  const engine = await db.engine([], { lifecycles: [docs] });
  await engine.insertMany('doc', [{ id: 'a' }, { id: 'b' }]);
  const comment = (options, id = 'a') => engine.lifecycles.fire('docs', id, 'comment', options);
  return { engine, comment };
}

onEachDatabase('A long history', (db) => {
  it('is viewed by its latest page, and can still be read whole', async () => {
    const { engine, comment } = await setUp(db);
    const summarize = async () => {
      const { transitions, effectRuns, ...flags } = (await engine.lifecycles.view('docs', 'a')).history;
      return { versions: transitions.map(({ version }) => version), runs: effectRuns.length, ...flags };
    };
    for (let i = 0; i < 99; i++) await comment();
    expect(await summarize()).to.eql({
      versions: range(100).map((i) => i + 1),
      runs: 99,
      hasEarlierTransitions: false,
      hasEarlierRuns: false,
    });
    for (let i = 0; i < 2; i++) await comment();
    expect(await summarize()).to.eql({
      versions: range(100).map((i) => i + 3),
      runs: 100,
      hasEarlierTransitions: true,
      hasEarlierRuns: true,
    });
    expect(await engine.history('doc', 'a')).to.have.length(102);
  });

  it('replays a request whatever its id and its input hold', async () => {
    const { comment } = await setUp(db);
    const ids = ['r', 'R', 'r ', 'r,', '"\\?\n', 'é😀', ',"requestId":"r","version":1}', '語'.repeat(255)];
    const deep = range(50).reduce((inner) => ({ inner }), {});
    const input = { deep, requestId: 'r', version: 2 };
    await comment({ input });
    await comment({ input: { a: 1, requestId: range(9000).map((i) => (i * 7919) % 10_007) } });
    for (const expected of [false, true]) {
      for (const requestId of ids)
        expect((await comment({ requestId, input })).replayed, requestId).to.equal(expected);
    }
    expect(await codeOf(comment({ requestId: 'r' }))).to.equal('REQUEST_REUSED');
  });

  it("gives a record none of another's requests, even under the same key", async () => {
    const { engine, comment } = await setUp(db);
    await comment({ requestId: 'r' });
    expect((await comment({ requestId: 'r' }, 'b')).replayed).to.equal(false);
    await engine.delete('doc', 'a');
    await engine.insert('doc', { id: 'a' });
    for (const expected of [false, true])
      expect((await comment({ requestId: 'r' })).replayed).to.equal(expected);
    expect((await engine.lifecycles.view('docs', 'a')).history.transitions).to.have.length(2);
  });

  it("hides no other record's last state", async () => {
    const transitions = { one: ['two'], two: ['one', 'three'], three: [] };
    const Step = ObjectSchema.create({
      name: 'step',
      fields: { status: Field.select(['one', 'two', 'three']) },
      validations: [{ type: 'state_machine', name: 'flow', field: 'status', transitions }],
    });
    const engine = await db.engine([Step]);
    await engine.insertMany('step', [
      { id: 'a', status: 'three' },
      { id: 'b', status: 'one' },
    ]);
    for (const i of range(21)) await engine.update('step', 'b', { status: i % 2 ? 'one' : 'two' });
    for (const id of ['a', 'b']) await engine.update('step', id, { status: null }, EXEMPT);
    expect(await refusal(engine.updateMany('step', { status: null }, { status: 'one' }))).to.have.length(1);
    expect(await engine.updateMany('step', { status: null }, { status: 'three' })).to.equal(2);
  });
});

onEachDatabase(
  "A request in the caller's transaction",
  (db) => {
    for (const [title, write] of Object.entries({
      nothing: () => undefined,
      'an edit': ({ engine }, trx) => engine.update('doc', 'a', { note: 'n' }, { trx }),
      'another transition': ({ comment }, trx) => comment({ trx, requestId: 'other' }),
    })) {
      it(`is replayed though it is newer than the snapshot, after ${title}`, async () => {
        const made = await setUp(db);
        const trx = await db.knex.transaction();
        await trx('doc').select();
        await made.comment({ requestId: 'r' });
        await write(made, trx);
        const { replayed } = await made.comment({ trx, requestId: 'r' });
        await trx.commit();
        expect(replayed).to.equal(true);
      });
    }

    it("does not deadlock with another record's, when both have been edited", async () => {
      let arrived = 0;
      const bothHaveLooked = gate();
      const guard = async () => {
        if (++arrived === 2) bothHaveLooked.open();
        await bothHaveLooked;
      };
      const transitions = { comment: { from: 'open', to: 'open', guard } };
      const engine = await db.engine([], { lifecycles: [defineLifecycle({ ...docs, transitions })] });
      await engine.insertMany('doc', [{ id: 'a' }, { id: 'b' }]);
      await engine.updateMany('doc', { status: 'open' }, { note: 'n' });
      const fire = (id) =>
        db.knex.transaction((trx) => engine.lifecycles.fire('docs', id, 'comment', { trx, requestId: id }));
      expect((await Promise.all(['a', 'b'].map(fire))).map(({ version }) => version)).to.eql([3, 3]);
    });
  },
  ({ dialect }) => dialect !== 'sqlite',
);
