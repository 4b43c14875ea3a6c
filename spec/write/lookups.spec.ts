import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { codeOf, range, refusal } from '../support/outcomes.js';

const Parent = ObjectSchema.create({ name: 'parent', idType: 'increments', fields: { name: Field.text() } });
const child = (config, rest) =>
  ObjectSchema.create({
    name: 'child',
    fields: {
      parent: Field.lookup('parent', config),
      sibling: Field.lookup('child', { deleteBehavior: 'cascade' }),
    },
    ...rest,
  });

onEachDatabase('Lookups', (db) => {
  it('must point to a record, if their target is registered', async () => {
    const engine = await db.engine([Parent, child()]);
    const { id } = await engine.insert('parent', {});
    expect((await engine.insert('child', { parent: String(id) })).parent).to.equal(id);
    expect(await refusal(engine.insert('child', { parent: id + 1 }))).to.eql(['parent:reference_not_found']);
    const alone = await db.engine([child()]);
    expect((await alone.insert('child', { parent: 99 })).parent).to.equal(99);
  });

  it('restrict a delete by default', async () => {
    const engine = await db.engine([Parent, child()]);
    const { id } = await engine.insert('parent', {});
    await engine.insert('child', { parent: id });
    expect(await codeOf(engine.delete('parent', id))).to.equal('DELETE_RESTRICTED');
    expect(await db.count('parent')).to.equal(1);
  });

  it('cascade through a cycle', async () => {
    const engine = await db.engine([Parent, child({ deleteBehavior: 'cascade' })]);
    const { id } = await engine.insert('parent', {});
    await engine.insertMany('child', [
      { id: 'a', parent: id, sibling: 'b' },
      { id: 'b', sibling: 'a' },
      { id: 'c' },
    ]);
    await engine.delete('parent', id);
    expect((await engine.list('child')).map((record) => record.id)).to.eql(['c']);
  });

  it('are set to null through the write path, where a rule can refuse it', async () => {
    const rule = { type: 'script', name: 'r', condition: 'record.id == "b" && record.parent == null' };
    const engine = await db.engine([Parent, child({ deleteBehavior: 'set_null' }, { validations: [rule] })]);
    await engine.insertMany('parent', [{}, {}]);
    await engine.insertMany('child', [
      { id: 'a', parent: 1 },
      { id: 'b', parent: 2 },
    ]);
    await engine.delete('parent', 1, { actor: { id: 'u1' } });
    expect(await engine.get('child', 'a')).to.include({ parent: null, updated_by: 'u1' });
    expect(await refusal(engine.delete('parent', 2))).to.eql(['_record:rule_violation']);
    expect(await db.count('parent')).to.equal(1);
  });

  it('hold several keys with multiple', async () => {
    const engine = await db.engine([Parent, child({ multiple: true, deleteBehavior: 'set_null' })]);
    await engine.insertMany(
      'parent',
      range(11).map(() => ({})),
    );
    expect(await refusal(engine.insert('child', { parent: [1, 12] }))).to.eql(['parent:reference_not_found']);
    const { id } = await engine.insert('child', { parent: [1, 11] });
    await engine.delete('parent', 1);
    expect((await engine.get('child', id)).parent).to.eql([11]);
  });

  it('leave no orphan when an insert races a delete', async () => {
    const engine = await db.engine([Parent, child()]);
    for (const { id } of await engine.insertMany(
      'parent',
      range(50).map(() => ({})),
    )) {
      const results = await Promise.allSettled([
        engine.delete('parent', id),
        engine.insert('child', { parent: id }),
      ]);
      expect(results.filter(({ status }) => status === 'fulfilled')).to.have.length(1);
    }
    expect(await db.count('child')).to.equal(await db.count('parent'));
  });
});
