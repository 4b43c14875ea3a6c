import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Account, changesOf, EVERY_ROW, TRACKED, withClaims } from '../support/history.js';
import { fakeClock } from '../support/outcomes.js';
import { complaintsAbout } from '../support/typecheck.js';

onEachDatabase('History', (db) => {
  it("has a seed's reason, from its options or from around it", async () => {
    const engine = await db.engine([Account]);
    const seeds = (credit) => [{ object: 'account', externalId: 'id', records: [{ id: 'a', credit }] }];
    await engine.seed(seeds(1), { reason: 'Release 1' });
    await engine.withContext({ reason: 'Release 2' }, () => engine.seed(seeds(2)));
    expect(await changesOf(engine, 'account', 'a')).to.eql([
      ['credit', null, 1, 'Release 1'],
      ['credit', 1, 2, 'Release 2'],
    ]);
  });

  it("has a transition's reason for what its callbacks write", async () => {
    const set = async ({ trx }) => {
      await trx('account').insert({ id: 'a', credit: 1 });
      return {};
    };
    const engine = await db.engine([], withClaims({ set }));
    await engine.insert('claim', { id: 'c' });
    await engine.lifecycles.fire('claims', 'c', 'send', { reason: 'Urgent' });
    expect(await changesOf(engine, 'account', 'a')).to.eql([['credit', null, 1, 'Urgent']]);
  });

  it('has a tracked stamp that a batch changes without naming it', async () => {
    const fields = { name: Field.text(), updated_by: Field.user(TRACKED) };
    const engine = await db.engine([{ name: 'note', fields }]);
    await engine.insert('note', { id: 'n' }, { actor: { id: 'ada' } });
    await engine.updateMany('note', EVERY_ROW, { name: 'New' }, { actor: { id: 'bob' } });
    expect(await changesOf(engine, 'note', 'n')).to.eql([
      ['updated_by', null, 'ada'],
      ['updated_by', 'ada', 'bob'],
    ]);
  });

  it('shows an undo what has followed the import of an object with no state, whatever the clock says', async () => {
    const engine = await db.engine([Account], { clock: fakeClock() });
    const { jobId } = await engine.imports.run('account', {
      rows: [
        { id: 'a', credit: 1 },
        { id: 'b', credit: 1 },
      ],
    });
    await engine.delete('account', 'a');
    await engine.insert('account', { id: 'a', credit: 1 });
    const { deleted, kept } = await engine.imports.undo(jobId);
    const message = 'It has been deleted since the import, and made anew.';
    expect({ deleted, kept }).to.eql({ deleted: 1, kept: [{ id: 'a', reason: 'changed', message }] });
  });
});

describe('The type of a history', () => {
  it('has text for states, and the values of the tracked fields of just that object', () => {
    const source = `import { Field, ObjectSchema, type Engine, type HistoryEntry } from 'writegate';
      const Plain = ObjectSchema.create({ name: 'plain', fields: { count: Field.number() } });
      const Tracked = ObjectSchema.create({ name: 'tracked', fields: { count: Field.number({ trackHistory: true }), flag: Field.boolean() } });
      declare const engine: Engine<typeof Plain | typeof Tracked>, untyped: Engine;
      export const states: HistoryEntry[] = await engine.history('plain', 1);
      export const unknown: HistoryEntry[] = await untyped.history('any', 1);
      export const values: HistoryEntry<string | number | null>[] = await engine.history('tracked', 1);
      // @ts-expect-error a count is no text
      export const wrong: HistoryEntry[] = await engine.history('tracked', 1);`;
    expect(complaintsAbout({ 'history.ts': source })).to.eql([]);
  });
});
