import { expect } from 'chai';
import { complaintsAbout } from '../support/typecheck.js';

const SOURCE = `
import type { Knex } from 'knex';
import { compileAll, createEngine, defineLifecycle, defineSeed, Field, legalNextStates, ObjectSchema, withLifecycle, wrap, type Engine, type Json, type ObjectDefinition, type RecordOf } from 'writegate';
import { createHandler } from 'writegate/http';
declare const knex: Knex, loaded: ObjectDefinition;
type Same<A, B> = [A] extends [B] ? ([B] extends [A] ? true : false) : false;

const fields = { title: Field.text({ required: true }), total: Field.currency({ exact: true }), tags: Field.multiselect(['x']), sum: Field.formula({ expression: '1', returnType: 'number' }), status: Field.select({ options: ['a', { label: 'B', value: 'b' }] }) };
const A = ObjectSchema.create({ name: 'a', idType: 'increments', systemFields: false, fields, validations: [{ type: 'state_machine', name: 'm', field: 'status', transitions: { a: ['b'], b: [] } }] });
const same: Same<RecordOf<typeof A>, { id: number | string; title: string; total: string | null; tags: 'x'[] | null; status: 'a' | 'b' | null; sum: number | string | null }> = true;

const Bill = ObjectSchema.create({ name: 'bill', systemFields: false, fields: {
  count: Field.summary({ summaryOperations: { object: 'a', function: 'count', filter: { total: { $gte: 5 } } } }),
  total: Field.summary({ summaryOperations: { object: 'a', function: 'sum', field: 'total' } }),
  most: Field.summary({ summaryOperations: { object: 'a', function: 'max', field: 'total' } }),
  isBig: Field.formula({ expression: 'record.count > 9', returnType: 'boolean' }),
  other: Field.formula({ expression: 'record.count' }),
}, validations: [{ type: 'script', name: 'keep', events: ['delete'], condition: 'record.isBig' }] });
const computed: Same<RecordOf<typeof Bill>, { id: string; count: number; total: number | string; most: number | string | null; isBig: boolean | null; other: Json }> = true;
const bills = wrap(Bill, { get: () => ({ id: 'a' }), insert: () => 1, update: () => true, delete: () => 1, related: () => undefined }, { objects: [A] });
const deleted: { id: string } = await bills.delete('a');
// @ts-expect-error a computed field cannot be written
await bills.insert({ total: 1 });
// @ts-expect-error a misspelt function
Field.summary({ summaryOperations: { object: 'a', function: 'total' } });
// @ts-expect-error a misspelt operator
Field.summary({ summaryOperations: { object: 'a', function: 'count', filter: { total: { $over: 5 } } } });
compileAll([A, Bill]).bill.beforeDelete({});
// @ts-expect-error a misspelt object
compileAll([A, Bill]).bil;

const Numbered = ObjectSchema.create({ name: 'n', primaryKey: 'no', systemFields: false, fields: { no: Field.number(), size: Field.number(), a: Field.lookup('a') } });
const mayBeBigint: Same<RecordOf<typeof Numbered>, { no: number | string; size: number | null; a: number | string | null }> = true;
const Wide = ObjectSchema.create({ name: 'w', idType: 'increments', systemFields: false, fields: { id: Field.number({ exact: true }) } });
const isBigint: Same<RecordOf<typeof Wide>, { id: string }> = true;
declare const numbered: RecordOf<typeof Numbered>;
await createEngine({ knex, objects: [Numbered] }).insert('n', numbered);

const widened = [{ type: 'state_machine', name: 'm', field: 'status', transitions: { a: ['b'], b: [] } }, { type: 'script', name: 's', condition: 'true', severity: 'info' }];
const frozen = [{ type: 'state_machine', name: 'm', field: 'status', transitions: { a: ['b'] }, initialStates: ['a'] }] as const;
const B = ObjectSchema.create({ name: 'b', fields, validations: widened });
ObjectSchema.create({ name: 'c', fields, validations: frozen });

// @ts-expect-error a misspelt key
ObjectSchema.create({ name: 'c', fields, validations: [{ type: 'state_machine', name: 'm', field: 'status', transitions: { z: ['b'] } }] });
// @ts-expect-error a misspelt target
ObjectSchema.create({ name: 'c', fields, validations: [{ type: 'state_machine', name: 'm', field: 'status', transitions: { a: ['z'] } }] });
// @ts-expect-error a misspelt field
ObjectSchema.create({ name: 'c', fields, validations: [{ type: 'state_machine', name: 'm', field: 'staus', transitions: {} }] });
// @ts-expect-error a misspelt option of a field
Field.text({ required: true, maxlength: 1 });

const flow = defineLifecycle({ name: 'flow', object: B, initial: 'a', states: ['a', { name: 'b', final: true }], transitions: { go: { from: 'a', to: 'b', guard: ({ record, trx }) => record.title === String(trx) } } });
// @ts-expect-error a misspelt state
defineLifecycle({ name: 'flow', object: B, initial: 'a', states: ['a'], transitions: { go: { from: 'a', to: 'z' } } });

const asking = defineLifecycle({ name: 'asking', object: B, initial: 'a', states: ['a', 'b'], transitions: {
  go: {
    from: 'a', to: 'b',
    input: { reason: Field.text({ required: true }), size: Field.select(['s', 'm'], { defaultValue: 's' }), days: Field.number() },
    // @ts-expect-error a view asks a guard with no input
    guard: ({ input }) => input.reason.length > 0,
    set({ input }) {
      const checked: { reason: string; size: 's' | 'm'; days?: number | null } = input;
      // @ts-expect-error a misspelt field of the input
      return { title: checked.reason + input.resaon };
    },
  },
  stay: { from: 'b', to: 'b', input: { days: Field.number({ required: true, defaultValue: 1 }) } },
  back: { from: 'b', to: 'a', validate: ({ input }) => input.anything === 1 },
} });
const asked = createEngine({ knex, objects: [B], lifecycles: [asking] }).lifecycles;
await asked.fire('asking', 1, 'go', { input: { reason: 'a', size: 'm' }, dryRun: true });
await asked.fire('asking', 1, 'back', { input: { anything: 1 } });
await asked.fire('asking', 1, 'back');
await asked.fire('asking', 1, 'stay');
// @ts-expect-error required input is left out with the options
await asked.fire('asking', 1, 'go');
// @ts-expect-error required input is left out of the options
await asked.fire('asking', 1, 'go', { dryRun: true });
// @ts-expect-error required input is missing
await asked.fire('asking', 1, 'go', { input: { size: 'm' } });
// @ts-expect-error no such option
await asked.fire('asking', 1, 'go', { input: { reason: 'a', size: 'l' } });
// @ts-expect-error no such field
await asked.fire('asking', 1, 'go', { input: { reason: 'a', dys: 1 } });
// @ts-expect-error a misspelt key of a transition
defineLifecycle({ name: 'flow', object: B, initial: 'a', states: ['a'], transitions: { go: { from: 'a', to: 'a', gaurd: () => true } } });

const Governed = withLifecycle(B, flow);
const governedNext: ('a' | 'b')[] | null = legalNextStates(Governed, 'status', 'a');
const wrapped = wrap(Governed, { get: () => ({}), insert: () => 1, update: () => true });
await wrapped.insert({ title: 't', status: 'a' });
// @ts-expect-error a misspelt state
await wrapped.insert({ status: 'z' });

const Card = ObjectSchema.create({ name: 'card', fields: { status: Field.number(), stage: Field.select(['0', '1']) }, validations: [{ type: 'state_machine', name: 'm', field: 'status', initialStates: [0], transitions: { 0: [1, -1], 1: [] } }, { type: 'state_machine', name: 'n', field: 'stage', transitions: { 0: [1], 1: ['0'] } }] });
const cards = createEngine({ knex, objects: [Card] });
const numbers: number[] | null = legalNextStates(Card, 'status', 0);
const stages: ('0' | '1')[] | null = legalNextStates(Card, 'stage', 0);
const move: number = (await cards.nextStates('card', 1, 'status'))![0]!.to;
await cards.update('card', 1, { status: move, stage: 1 });
// @ts-expect-error a number that is no option
await cards.update('card', 1, { stage: 2 });
// @ts-expect-error a target that is no number
ObjectSchema.create({ name: 'c', fields: Card.fields, validations: [{ type: 'state_machine', name: 'm', field: 'status', transitions: { 0: ['live'] } }] });
// @ts-expect-error a target that is no option
ObjectSchema.create({ name: 'c', fields: Card.fields, validations: [{ type: 'state_machine', name: 'm', field: 'stage', transitions: { 0: [2] } }] });

const engine = createEngine({ knex, objects: [A, B], lifecycles: [flow] });
const id: string = (await engine.insert('b', { title: 't', total: 1 })).id;
const next: ('a' | 'b')[] | null = legalNextStates(A, 'status', 'a');
const state: 'a' | 'b' | null = (await engine.lifecycles.view('flow', id)).state;
await engine.updateMany('a', (query) => query.where('id', '>', 1), { status: 'b' });
createHandler(engine);
const general: Engine = createEngine({ knex, objects: [loaded] });
await general.insert('anything', { at: 'all' });
// @ts-expect-error a misspelt state
await engine.update('a', 1, { status: 'z' });
// @ts-expect-error a misspelt field
await engine.update('a', 1, { titel: 't' });
// @ts-expect-error a misspelt object
await engine.get('z', 1);
// @ts-expect-error a misspelt transition
await engine.lifecycles.fire('flow', id, 'og');
// @ts-expect-error a misspelt state
defineSeed(A, { records: [{ status: 'z' }] });
`;

describe('Inferred types', () => {
  it('take right programs and refuse misspelt ones', () =>
    expect(complaintsAbout({ 'types.ts': SOURCE })).to.eql([]));
});
