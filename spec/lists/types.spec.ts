import { expect } from 'chai';
import { complaintsAbout } from '../support/typecheck.js';

const SOURCE = `
import { createEngine, Field, ObjectSchema } from 'writegate';
const fields = { status: Field.select(['a', 'b']), due: Field.date(), size: Field.number(), twice: Field.formula({ expression: '1' }) };
const engine = createEngine({ database: 'x', objects: [ObjectSchema.create({ name: 'item', fields })] });
const where = { status: { $in: ['a', null] }, due: { $lt: new Date() }, size: 1 } as const;
const [first] = await engine.list('item', { where, sort: ['-due', 'id'] });
await engine.list('item', { sort: '-created_at', after: first });
await engine.updateMany('item', { status: 'a' }, { size: 2 });
// @ts-expect-error a write takes no tests
await engine.updateMany('item', where, { size: 2 });
await engine.stateStats('item', 'status', { where, actor: { id: 'u' } });
// @ts-expect-error a misspelt state
await engine.count('item', { where: { status: { $ne: 'c' } } });
// @ts-expect-error a misspelt test
await engine.count('item', { where: { size: { $over: 1 } } });
// @ts-expect-error null is no bound
await engine.count('item', { where: { size: { $gt: null } } });
// @ts-expect-error a misspelt field
await engine.list('item', { sort: '-dew' });
// @ts-expect-error a formula has no column
await engine.list('item', { sort: 'twice' });
`;

describe('The types of a list', () => {
  it('know its fields, and the values of each', () => {
    expect(complaintsAbout({ 'lists.ts': SOURCE })).to.eql([]);
  });
});
