import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Account, changesOf, EVERY_ROW, TRACKED, withClaims } from '../support/history.js';
import { request } from '../support/objects.js';
import { failure, gate, range, until } from '../support/outcomes.js';

onEachDatabase('The reason for a write', (db) => {
  const reasonsOf = async (engine, object, id) =>
    (await engine.history(object, id)).map(({ reason }) => reason);

  it('is stored with each of its entries, and with no other', async () => {
    const engine = await db.engine([request({ fields: { amount: Field.number(TRACKED) } })]);
    await engine.insertMany(
      'request',
      range(20).map((i) => ({ id: `r${i}`, status: 'draft' })),
    );
    await engine.updateMany('request', EVERY_ROW, { status: 'pending' }, { reason: 'Month end' });
    await engine.update('request', 'r19', { title: 'Untracked' }, { reason: 'Lost' });
    await engine.update('request', 'r19', { status: 'rejected', amount: 5 }, { reason: 'Over "budget" 😀' });
    await engine.delete('request', 'r19', { reason: 'Lost too' });
    expect(await changesOf(engine, 'request', 'r19')).to.eql([
      ['status', null, 'draft'],
      ['status', 'draft', 'pending', 'Month end'],
      ['amount', null, 5, 'Over "budget" 😀'],
      ['status', 'pending', 'rejected', 'Over "budget" 😀'],
    ]);
  });

  it('comes from withContext, a transaction, a guard, an import or an undo, unless the call has its own', async () => {
    const engine = await db.engine([Account]);
    await engine.withContext({ reason: 'context' }, async () => {
      await engine.insert('account', { id: 'a', name: 'Ada', credit: 1 });
      await engine.update('account', 'a', { credit: 2 }, { reason: 'own' });
      await engine.update('account', 'a', { credit: 3 }, { reason: '' });
    });
    await engine.transaction((trx) => trx('account').update({ credit: 4 }), { reason: 'transaction' });
    await engine.guard({ reason: 'guard' })('account').increment('credit');
    const options = { rows: [{ name: 'Ada', credit: 6 }], writeMode: 'upsert', matchFields: ['name'] };
    const { jobId } = await engine.imports.run('account', options, { reason: 'import' });
    await engine.imports.undo(jobId, { reason: 'undo' });
    expect(await reasonsOf(engine, 'account', 'a')).to.eql([
      'context',
      'own',
      undefined,
      'transaction',
      'guard',
      'import',
      'undo',
    ]);
  });

  it('stays with work that outlives its withContext, as the actor does', async () => {
    const engine = await db.engine([Account]);
    const ended = gate();
    let later;
    await engine.withContext({ reason: 'Ticket 12' }, () => {
      later = ended.then(() => engine.insert('account', { id: 'a', credit: 1 }));
    });
    ended.open();
    await later;
    await engine.update('account', 'a', { credit: 2 });
    expect(await reasonsOf(engine, 'account', 'a')).to.eql(['Ticket 12', undefined]);
  });

  it('is stored with a transition, which is still replayed, and viewed without the values', async () => {
    const engine = await db.engine([], { ...withClaims(), triggers: true });
    await engine.lifecycles.create('claims', { id: 'c' }, { reason: 'Opened' });
    const options = { input: { amount: 9 }, requestId: 'r', reason: 'a,"requestId":"x","version":1' };
    await engine.lifecycles.fire('claims', 'c', 'send', options);
    const again = await engine.lifecycles.fire('claims', 'c', 'send', { ...options, reason: 'Again' });
    expect(again.replayed).to.equal(true);
    expect(await changesOf(engine, 'claim', 'c')).to.eql([
      ['status', null, 'new', 'Opened'],
      ['amount', null, 9, options.reason],
      ['status', 'new', 'sent', options.reason],
    ]);
    const { history } = await engine.lifecycles.view('claims', 'c');
    expect(history.transitions.map(({ transition, reason }) => [transition, reason])).to.eql([
      ['$create', 'Opened'],
      ['send', options.reason],
    ]);
  });

  for (const how of ['drain', 'start']) {
    it(`does not reach a handler or the transition that follows it, when a worker is told to ${how} inside it`, async () => {
      const engine = await db.engine([], withClaims());
      await engine.insert('claim', { id: 'c', amount: 9 });
      const worker = engine.worker();
      try {
        await engine.withContext({ reason: 'Mine' }, async () => {
          if (how === 'start') await worker.start();
          await engine.lifecycles.fire('claims', 'c', 'send');
          if (how === 'drain') await worker.drain();
          await until(async () => (await engine.get('claim', 'c')).status === 'paid');
        });
      } finally {
        await worker.stop();
      }
      expect((await changesOf(engine, 'claim', 'c')).slice(2)).to.eql([
        ['status', 'new', 'sent', 'Mine'],
        ['amount', 9, 0],
        ['status', 'sent', 'paid'],
      ]);
    });
  }

  it('must be text of at most 2000 characters', async () => {
    const engine = await db.engine([], withClaims());
    await engine.insert('claim', { id: 'c' }, { reason: 'x'.repeat(2000) });
    for (const reason of [5, null, { why: 'x' }, 'a\0b', 'x'.repeat(2001)]) {
      for (const call of [
        () => engine.update('claim', 'c', { amount: 1 }, { reason }),
        () => engine.lifecycles.fire('claims', 'c', 'send', { reason }),
        () => engine.withContext({ reason }, () => undefined),
      ]) {
        const { code, message } = await failure(call);
        expect(code).to.equal('INVALID_INPUT');
        expect(message).to.match(/^reason in ctx must be text of at most 2000 characters.{0,150}$/);
      }
    }
    expect(await reasonsOf(engine, 'claim', 'c')).to.eql(['x'.repeat(2000)]);
  });

  it('is not published to monitoring, and nor are tracked values', async () => {
    const engine = await db.engine([Account]);
    const messages = [];
    const listen = (message) => messages.push(message);
    subscribe('writegate:write', listen);
    try {
      await engine.insert('account', { id: 'a', note: 'Private' }, { reason: 'Private' });
    } finally {
      unsubscribe('writegate:write', listen);
    }
    expect(messages).to.eql([
      { object: 'account', event: 'insert', ids: ['a'], moves: [], source: 'write', actorId: null },
    ]);
  });
});
