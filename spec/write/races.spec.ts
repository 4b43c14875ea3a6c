import { expect } from 'chai';
import { createEngine } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, Request, request } from '../support/objects.js';
import { codeOf, failure, pathOf, range } from '../support/outcomes.js';
import { remoteEngine } from '../support/processes.js';

onEachDatabase('Racing writes', (db) => {
  async function race(engine, both) {
    const records = await engine.insertMany(
      'request',
      range(200).map(() => ({ status: 'pending' })),
      EXEMPT,
    );
    for (const { id } of records) {
      const results = await both(id);
      const [winner, ...others] = results
        .filter(({ status }) => status === 'fulfilled')
        .map(({ value }) => value);
      expect(others).to.eql([]);
      expect(results.find(({ reason }) => reason).reason.fields[0].constraint.from).to.equal(winner.status);
      expect((await engine.get('request', id)).status).to.equal(winner.status);
      expect(await pathOf(engine, 'request', id)).to.eql(['>pending', `pending>${winner.status}`]);
    }
  }
  const opposed = (move) =>
    Promise.allSettled(['approved', 'rejected'].map((status, side) => move({ status }, side)));

  it('have one winner on two connections', async () => {
    const engines = [await db.engine([Request]), createEngine({ knex: db.connect(), objects: [Request] })];
    await race(engines[0], (id) => opposed((patch, side) => engines[side].update('request', id, patch)));
  });

  it('have one winner in two processes', async () => {
    const engine = await db.engine([Request]);
    const remotes = await Promise.all([0, 1].map(() => remoteEngine(db.config, [Request])));
    try {
      await race(engine, (id) =>
        opposed((patch, side) => remotes[side].call('update', 'request', id, patch)),
      );
    } finally {
      await Promise.all(remotes.map((remote) => remote.stop()));
    }
  });

  it("have one winner inside one transaction, the engine's or the caller's", async () => {
    const engine = await db.engine([Request]);
    await race(engine, (id) =>
      engine.transaction(() => opposed((patch) => engine.update('request', id, patch))),
    );
    await race(engine, (id) =>
      db.knex.transaction((trx) => opposed((patch) => engine.update('request', id, patch, { trx }))),
    );
  });

  it('are judged against the other columns as they are when written', async () => {
    const rule = {
      type: 'script',
      name: 'r',
      condition: 'record.status == "approved" && record.amount > 10',
    };
    const engine = await db.engine([request({ validations: [rule] })]);
    for (const { id } of await engine.insertMany(
      'request',
      range(100).map(() => ({ status: 'pending', amount: 1 })),
      EXEMPT,
    )) {
      const results = await Promise.allSettled(
        [{ amount: 99 }, { status: 'approved' }].map((patch) => engine.update('request', id, patch)),
      );
      expect(results.map(({ status }) => status).sort()).to.eql(['fulfilled', 'rejected']);
    }
  });

  it('are judged on the current row in a transaction that read an older one', async () => {
    const engine = await db.engine([Request]);
    const other = createEngine({ knex: db.connect(), objects: [Request] });
    const { id } = await engine.insert('request', { status: 'pending' }, EXEMPT);
    const error = await failure(
      db.knex.transaction(async (trx) => {
        await trx('request').select();
        await other.update('request', id, { status: 'approved' });
        await other.update('request', id, { status: null });
        await engine.update('request', id, { status: 'rejected' }, { trx });
      }),
    );
    expect(error.code).to.equal(db.dialect === 'sqlite' ? 'CONFLICT' : 'VALIDATION_FAILED');
  });

  it('all succeed when two processes advance different rows', async () => {
    const engine = await db.engine([Request]);
    const records = await engine.insertMany(
      'request',
      range(200).map(() => ({ status: 'draft' })),
    );
    await Promise.all(
      [records.slice(0, 100), records.slice(100)].map(async (mine) => {
        const remote = await remoteEngine(db.config, [Request]);
        try {
          for (const { id } of mine) await remote.call('update', 'request', id, { status: 'pending' });
        } finally {
          await remote.stop();
        }
      }),
    );
    expect(await engine.countBy('request', 'status')).to.eql([{ value: 'pending', count: 200 }]);
  });

  it('make one record when they upsert the same new key', async () => {
    const engine = await db.engine([Request]);
    for (const title of range(25).map(String)) {
      const results = await Promise.all(
        range(4).map((amount) =>
          engine.upsert('request', [{ title, amount, status: 'draft' }], { on: ['title'] }),
        ),
      );
      expect(new Set(results.map(([record]) => record.id)).size).to.equal(1);
    }
    expect([await db.count('request'), await db.count('writegate_history')]).to.eql([25, 25]);
  });
});

onEachDatabase('Transactions', (db) => {
  it('are joined by calls that forget trx, and roll them back', async () => {
    const engine = await db.engine([Request]);
    const mine = new Error('mine');
    const error = await failure(
      engine.transaction(async (trx) => {
        const { id } = await engine.insert('request', { status: 'draft' });
        await engine.transaction(() => engine.update('request', id, { status: 'pending' }, { trx }));
        expect((await engine.get('request', id)).status).to.equal('pending');
        expect(await trx('request').pluck('status')).to.eql(['pending']);
        throw mine;
      }),
    );
    expect([error, await db.count('request'), await db.count('writegate_history')]).to.eql([mine, 0, 0]);
  });

  it('stay usable after a unique violation that the caller catches', async () => {
    const engine = await db.engine([Request]);
    await db.knex.transaction(async (trx) => {
      await engine.insert('request', { title: 'a', status: 'draft' }, { trx });
      const error = await failure(
        engine.insertMany('request', [{ title: 'b', status: 'draft' }, { title: 'a' }], { trx }),
      );
      expect([error.code, error.message, error.details.fields]).to.eql([
        'UNIQUE_VIOLATION',
        'request: another record has the same title.',
        ['title'],
      ]);
      await engine.insert('request', { title: 'c', status: 'draft' }, { trx });
    });
    expect([
      await db.knex('request').orderBy('title').pluck('title'),
      await db.count('writegate_history'),
    ]).to.eql([['a', 'c'], 2]);
  });

  it('roll back one savepoint without its siblings', async () => {
    const engine = await db.engine([Request]);
    const step = (title) =>
      engine.transaction(async () => {
        await engine.insert('request', { title });
        if (title === 'b') throw new Error('no');
      });
    await engine.transaction(() => Promise.allSettled(['a', 'b', 'c'].map(step)));
    expect(await db.knex('request').orderBy('title').pluck('title')).to.eql(['a', 'c']);
  });

  it('let no write that is still under way escape a rollback', async () => {
    const engine = await db.engine([Request]);
    const pending = [];
    const writes = (trx) => {
      pending.push(
        ...['approved', 'draft', 'draft', 'draft'].map((status) =>
          engine.insert('request', { status }, { trx }),
        ),
      );
      return Promise.all(pending.slice(-4));
    };
    await failure(engine.transaction(writes));
    await failure(db.knex.transaction(writes));
    await Promise.allSettled(pending);
    expect([await db.count('request'), await db.count('writegate_history')]).to.eql([0, 0]);
  });

  it('are refused once they have ended, and are not joined by work that outlives them', async () => {
    const engine = await db.engine([Request]);
    let resume, later;
    const { trx } = await engine.transaction((trx) => {
      later = new Promise((resolve) => (resume = resolve)).then(() => engine.insert('request', {}));
      return { trx };
    });
    resume();
    await later;
    expect([await codeOf(engine.insert('request', {}, { trx })), await db.count('request')]).to.eql([
      'TRANSACTION_CLOSED',
      1,
    ]);
  });

  it('take their default context from withContext', async () => {
    const engine = await db.engine([Request]);
    const insertAs = (id) =>
      engine.withContext({ actor: { id } }, () => engine.insert('request', { status: 'approved' }, EXEMPT));
    expect((await Promise.all(['u1', 'u2'].map(insertAs))).map((record) => record.created_by)).to.eql([
      'u1',
      'u2',
    ]);
    expect((await engine.insert('request', {})).created_by).to.equal(null);
  });
});
