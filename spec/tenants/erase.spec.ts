import { expect } from 'chai';
import { defineEffect, Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { failure } from '../support/outcomes.js';
import { asAcme, asRival, asSystem, hidingDeleted } from './support.js';

const NOTHING = { runs: 0, cancelledRuns: 0, transitions: 0, imports: 0, seeds: 0 };
const ONE_OF_EACH = { runs: 1, cancelledRuns: 1, transitions: 1, imports: 1, seeds: 0 };

onEachDatabase('erasure under a scope', (db) => {
  function open(scope = hidingDeleted, trackHistory = true) {
    const fields = {
      tenant_id: Field.text({ maxLength: 40 }),
      deleted_at: Field.datetime(),
      text: Field.text({ trackHistory }),
    };
    const effects = [defineEffect({ name: 'mirror', on: { object: 'note' }, run: () => ({}) })];
    return db.engine([{ name: 'note', fields }], { scope, effects });
  }
  const add = (engine, id, ctx) =>
    engine.imports.run('note', { rows: [{ id, text: 'private' }], runAutomations: true }, ctx);

  it("erases a tenant's own soft-deleted record", async () => {
    const engine = await open();
    await add(engine, 'n', asAcme);
    await engine.update('note', 'n', { deleted_at: new Date() }, { ...asAcme, skipAutomations: true });
    expect(await engine.erase('note', 'n', asAcme)).to.eql(ONE_OF_EACH);
  });

  it("answers alike for a missing, a deleted and another tenant's record", async () => {
    const engine = await open();
    await add(engine, 'theirs', asRival);
    await add(engine, 'deleted', asAcme);
    await engine.delete('note', 'deleted', asAcme);
    for (const id of ['missing', 'deleted', 'theirs']) {
      expect(await failure(engine.erase('note', id, asAcme))).to.include({
        code: 'RECORD_NOT_FOUND',
        message: `There is no note with the id "${id}". If it has been deleted, the system can erase it.`,
      });
    }
  });

  it('takes a scope of nulls for no limit', async () => {
    const engine = await open(() => ({ deleted_at: null }));
    await engine.insert('note', { id: 'n', text: 'private' }, { skipAutomations: true });
    await engine.delete('note', 'n', { skipAutomations: true });
    expect(await engine.erase('note', 'n')).to.eql({ ...NOTHING, transitions: 1 });
  });

  for (const isTracked of [true, false]) {
    it(`leaves what an earlier record with the id left, ${isTracked ? 'with' : 'without'} history`, async () => {
      const engine = await open(hidingDeleted, isTracked);
      await add(engine, 'n', asRival);
      await engine.delete('note', 'n', { ...asRival, skipAutomations: true });
      await add(engine, 'n', asAcme);
      const ofOneRecord = { ...ONE_OF_EACH, transitions: isTracked ? 1 : 0 };
      expect(await engine.erase('note', 'n', asAcme)).to.eql(ofOneRecord);
      expect(await engine.erase('note', 'n', asSystem)).to.eql(ofOneRecord);
    });
  }
});
