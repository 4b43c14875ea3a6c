import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { Account, changesOf, withClaims } from '../support/history.js';
import { Request } from '../support/objects.js';
import { fakeClock } from '../support/outcomes.js';

const at = '2030-01-15T12:00:00.000Z';

onEachDatabase('Erasing history', (db) => {
  it("removes tracked values and reasons, an earlier record's too, and keeps who changed which field", async () => {
    const engine = await db.engine([Account], { clock: fakeClock() });
    const ctx = { actor: { id: 'ada' }, reason: 'Secret' };
    await engine.insert('account', { id: 'a', note: 'Secret' }, ctx);
    await engine.delete('account', 'a', ctx);
    await engine.insertMany('account', [{ id: 'a', note: 'Secret' }], ctx);
    await engine.update('account', 'a', { note: null });
    await engine.insert('account', { id: 'b', note: 'Other' }, { reason: 'Kept' });

    expect(await engine.erase('account', 'a')).to.include({ transitions: 3 });
    expect(await engine.erase('account', 'a')).to.include({ transitions: 0 });
    const erased = { field: 'note', from: null, to: null, at, source: 'write', erased: true };
    expect(await engine.history('account', 'a')).to.eql([
      { ...erased, actorId: 'ada' },
      { ...erased, actorId: null },
    ]);
    expect(JSON.stringify(await db.knex('writegate_history'))).to.not.include('Secret');
    expect(await changesOf(engine, 'account', 'b')).to.eql([['note', null, 'Other', 'Kept']]);
  });

  it("keeps a state's moves without their reasons", async () => {
    const engine = await db.engine([Request], { clock: fakeClock() });
    await engine.insert('request', { id: 'a', status: 'draft' }, { reason: 'Secret' });
    expect(await engine.erase('request', 'a')).to.include({ transitions: 1 });
    expect(await engine.history('request', 'a')).to.eql([
      { field: 'status', from: null, to: 'draft', actorId: null, at, source: 'write' },
    ]);
  });

  it('leaves a request that had a reason to be replayed', async () => {
    const engine = await db.engine([], withClaims());
    await engine.insert('claim', { id: 'c' }, { reason: 'Secret' });
    const send = () => engine.lifecycles.fire('claims', 'c', 'send', { requestId: 'r', reason: 'Secret' });
    await send();
    await engine.erase('claim', 'c');
    expect(await send()).to.include({ replayed: true });
    expect((await engine.history('claim', 'c')).map(({ input, reason }) => [input, reason])).to.eql([
      [undefined, undefined],
      [{}, undefined],
    ]);
  });
});
