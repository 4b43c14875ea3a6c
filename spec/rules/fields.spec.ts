import { expect } from 'chai';
import * as fc from 'fast-check';
import { cel, compile, Field, ObjectSchema, SYSTEM_ACTOR, ValidationError } from 'writegate';
import { inZone, refusal } from '../support/outcomes.js';

const hooksFor = (fields, rest = {}) =>
  compile(ObjectSchema.create({ name: 'thing', systemFields: false, fields, ...rest }));
const choice = { options: ['a', { label: 'Bee', value: 'b' }] };

describe('field checks', () => {
  const accepted = [
    [Field.text({ maxLength: 2 }), '😀😀', '😀😀'],
    [Field.text(), '', ''],
    [Field.email(), 'a@example.com', 'a@example.com'],
    [Field.url(), 'https://example.com/a?b', 'https://example.com/a?b'],
    [Field.phone(), '+44 (20) 7946-0000', '+44 (20) 7946-0000'],
    [Field.number(), ' 1.50 ', 1.5],
    [Field.number(), '', null],
    [Field.number(), -0, 0],
    [Field.currency({ scale: 2 }), 19.99, 19.99],
    [Field.currency({ exact: true, scale: 2 }), '12345678901234567890.1', '12345678901234567890.10'],
    [Field.number({ exact: true }), 1e-7, '0.0000001'],
    [Field.boolean(), 'false', false],
    [Field.toggle(), 1, true],
    [Field.date(), '2024-02-29', '2024-02-29'],
    [Field.date(), new Date('2024-03-01T00:00:00Z'), '2024-03-01'],
    [Field.datetime(), '2024-03-01T10:00:00+02:00', '2024-03-01T08:00:00.000Z'],
    [Field.datetime(), '0050-03-01', '0050-03-01T00:00:00.000Z'],
    [Field.datetime(), '2025-01-01 10:00:00.0001+00', '2025-01-01T10:00:00.000100Z'],
    [Field.datetime(), '2025-01-01T10:00:00.123000999Z', '2025-01-01T10:00:00.123Z'],
    [Field.time(), '09:30', '09:30:00'],
    [Field.time(), '09:30:00.1234', '09:30:00.123400'],
    [Field.select(choice), 'b', 'b'],
    [Field.select(choice), '', null],
    [Field.multiselect(choice), ['b', 'a'], ['b', 'a']],
    [Field.tags(), ['any'], ['any']],
    [Field.json(), { at: new Date(0), gone: undefined }, { at: '1970-01-01T00:00:00.000Z' }],
  ];
  for (const [x, given, stored] of accepted) {
    it(`holds ${JSON.stringify(given)} in a ${x.type} as ${JSON.stringify(stored)}`, () => {
      expect(hooksFor({ x }).beforeInsert({ x: given }).values).to.eql({ x: stored });
    });
  }

  const deep = JSON.parse('['.repeat(100) + ']'.repeat(100));
  const refused = {
    required: [
      [Field.text({ required: true }), undefined, null, '  '],
      [Field.tags({ required: true }), []],
    ],
    invalid_type: [
      [Field.text(), 1, {}, 'a\0', '\ud800'],
      [Field.select(choice), ['a'], { $in: ['a'] }],
      [Field.multiselect(choice), 'a'],
      [Field.number(), [1]],
      [Field.json(), NaN, 1n, new Map(), () => 1, deep, [undefined]],
      [Field.lookup('other'), 1.5, {}],
    ],
    min_length: [[Field.text({ minLength: 2 }), 'a', '😀']],
    max_length: [[Field.text({ maxLength: 2 }), 'abc']],
    invalid_email: [[Field.email(), 'a@b', 'a b@c.de']],
    invalid_url: [[Field.url(), 'example.com', 'javascript://%0aalert(1)']],
    invalid_phone: [[Field.phone(), 'call me', '---']],
    invalid_number: [[Field.number(), 'abc', '0x10', NaN, Infinity, true, '9007199254740993', '1,5']],
    min_value: [
      [Field.number({ min: 0 }), -1],
      [Field.number({ min: 0.1, exact: true }), '0.09999999999999999999'],
    ],
    max_value: [[Field.percent({ max: 100 }), '100.5']],
    max_scale: [
      [Field.currency({ scale: 2 }), 1.005, 0.1 + 0.2, 1e-7],
      [Field.currency({ scale: 2, exact: true }), '1.001'],
    ],
    invalid_boolean: [[Field.boolean(), 'yes', 2]],
    invalid_date: [
      [Field.date(), '2025-02-30', '03/04/2025', new Date(NaN), '2025-01-01T10:00:00Z', 5],
      [Field.datetime(), '2025-02-30T00:00:00Z', '2025-01-01T10:00:00'],
    ],
    invalid_time: [[Field.time(), '24:00', '9']],
    invalid_option: [
      [Field.select(choice), 'A', 'a ', 1, 'constructor'],
      [Field.checkboxes(choice), ['a', 'c']],
    ],
  };
  for (const [code, cases] of Object.entries(refused)) {
    it(`refuses with ${code}`, async () => {
      for (const [x, ...values] of cases) {
        for (const value of values)
          expect(await refusal(() => hooksFor({ x }).beforeInsert({ x: value }))).to.eql([`x:${code}`]);
      }
    });
  }

  it('takes a local midnight as its local day', async () => {
    const day = await inZone('Asia/Tokyo', () =>
      hooksFor({ x: Field.date() }).beforeInsert({ x: new Date(2024, 2, 1) }),
    );
    expect(day.values).to.eql({ x: '2024-03-01' });
  });

  it('checks required on update only if the field is supplied', async () => {
    const hooks = hooksFor({ x: Field.text({ required: true }), y: Field.text() });
    expect(hooks.beforeUpdate({ x: null }, { y: 'a' }).values).to.eql({ y: 'a' });
    expect(await refusal(() => hooks.beforeUpdate({ x: 'a' }, { x: null }))).to.eql(['x:required']);
  });

  it('refuses unknown keys, and passes them with additionalFields unless they shadow a field', async () => {
    const open = hooksFor({ x: Field.text() }, { additionalFields: true });
    expect(await refusal(() => hooksFor({}).beforeInsert({ y: 1 }))).to.eql(['y:unknown_field']);
    expect(open.beforeInsert({ y: 1 }).values).to.eql({ y: 1 });
    expect(await refusal(() => open.beforeInsert(JSON.parse('{"__proto__":{"x":1},"X":2}')))).to.eql([
      '__proto__:unknown_field',
      'X:unknown_field',
    ]);
  });

  it('fills defaults on insert only, and ignores an option marked as default', () => {
    const hooks = hooksFor({
      a: Field.number({ defaultValue: 0 }),
      b: Field.datetime({ defaultValue: 'NOW()' }),
      c: Field.user({ defaultValue: 'current_user' }),
      d: Field.date({ defaultValue: cel`daysFromNow(3)` }),
      e: Field.select([{ value: 'x', default: true }]),
    });
    const ctx = { now: new Date('2030-01-30T10:00:00Z'), actor: { id: 'u1' } };
    expect(hooks.beforeInsert({ a: null }, ctx).values).to.eql({
      a: 0,
      b: '2030-01-30T10:00:00.000Z',
      c: 'u1',
      d: '2030-02-02',
    });
    expect(hooks.beforeUpdate({ a: 1 }, { a: null }, ctx).values).to.eql({ a: null });
  });

  it('applies requiredWhen to the merged record and readonlyWhen to the stored one', async () => {
    const hooks = hooksFor({
      done: Field.boolean(),
      note: Field.text({ requiredWhen: 'record.done == true' }),
      size: Field.number({ readonlyWhen: 'record.done == true' }),
    });
    expect(await refusal(() => hooks.beforeUpdate({ done: false }, { done: true, size: 2 }))).to.eql([
      'note:required',
    ]);
    const stored = { done: true, note: 'n', size: 1 };
    expect(await refusal(() => hooks.beforeUpdate(stored, { done: false, size: 2 }))).to.eql([
      'size:field_locked',
    ]);
    expect(hooks.beforeUpdate(stored, { size: '1' }).values).to.eql({ size: 1 });
  });

  it('strips formula and summary fields, even for the system', () => {
    const { values, warnings } = hooksFor({ x: Field.formula({ expression: '1 + 1' }) }).beforeInsert(
      { x: 1 },
      { actor: SYSTEM_ACTOR },
    );
    expect([values, warnings.map(({ code }) => code)]).to.eql([{}, ['readonly_dropped']]);
  });

  it('gives a verdict or a ValidationError for any value in any field', async () => {
    const types = Object.keys(Field).filter((type) => !/lookup|masterDetail|formula|summary/.test(type));
    const fields = Object.fromEntries(
      types.map((type) => [type, Field[type](/select|radio|checkboxes/.test(type) ? choice : {})]),
    );
    fields.exact = Field.number({ exact: true, min: 0 });
    fields.formula = Field.formula({ expression: 'record.number * record.exact' });
    fields.locked = Field.json({ readonly: true });
    const hooks = hooksFor(fields, {
      validations: [
        { type: 'script', name: 's', condition: 'record.json == record.number || len(record.tags) > 3' },
        { type: 'format', name: 'f', field: 'json', regex: 'a' },
        { type: 'json_schema', name: 'j', field: 'text', schema: { type: 'array' } },
        { type: 'state_machine', name: 'm', field: 'select', transitions: { a: [] } },
      ],
    });
    const anything = fc.anything({
      withBigInt: true,
      withDate: true,
      withMap: true,
      withSet: true,
      withNullPrototype: true,
      withSparseArray: true,
      withTypedArray: true,
      withBoxedValues: true,
    });
    const data = fc.oneof(
      anything,
      fc.dictionary(fc.constantFrom('id', ...Object.keys(fields)), anything, { maxKeys: 3 }),
    );
    const judge = (given, update) => {
      try {
        if (update) hooks.beforeUpdate({ id: 'a', select: 'a' }, given);
        else hooks.beforeInsert(given);
      } catch (error) {
        if (!(error instanceof ValidationError)) throw error;
      }
    };
    await fc.assert(fc.property(data, fc.boolean(), judge), { seed: 1, numRuns: 5000 });
  });
});

describe('A Date that was read from a time with microseconds', () => {
  it('is no change to a locked field, and costs it no digits', () => {
    const { beforeUpdate } = compile({
      name: 'event',
      systemFields: false,
      fields: { at: Field.datetime({ readonlyWhen: 'true' }) },
    });
    const at = '2030-01-15T12:00:00.123456Z';
    expect(beforeUpdate({ at }, { at: new Date(at) }).values).to.eql({ at });
  });
});
