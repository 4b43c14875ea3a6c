import { expect } from 'chai';
import * as fc from 'fast-check';
import { cel, compile, Field, ObjectSchema } from 'writegate';
import { compileCondition, verdict } from '../support/conditions.js';
import { refusal } from '../support/outcomes.js';

const KINDS = {
  'an exact field': Field.number({ exact: true }),
  'a currency field': Field.currency(),
  'a field with a scale': Field.number({ scale: 4 }),
};

/** The decimal that is this many units of its last place. */
function spell(units: bigint, places: number): string {
  const digits = String(units < 0n ? -units : units).padStart(places + 1, '0');
  return `${units < 0n ? '-' : ''}${digits.slice(0, -places)}.${digits.slice(-places)}`;
}

/** Divides, and rounds half away from zero. */
function divide(a: bigint, b: bigint): bigint {
  const size = (value: bigint) => (value < 0n ? -value : value);
  const quotient = (2n * size(a) + size(b)) / (2n * size(b));
  return a < 0n === b < 0n ? quotient : -quotient;
}

const floorOfCents = (cents: bigint) => (cents - (((cents % 100n) + 100n) % 100n)) / 100n;

/** Expressions over two amounts, each with its value by integer arithmetic on their cents. */
const ARITHMETIC: Record<string, (a: bigint, b: bigint) => string> = {
  'record.a + record.b': (a, b) => spell(a + b, 2),
  'record.a / 3 * 3': (a) => spell(a, 2),
  '-(record.a / 7) * 7 + abs(record.b / 3) * 3': (a, b) => spell((b < 0n ? -b : b) - a, 2),
  'round(record.a / 12 * 6, 2)': (a) => spell(divide(a, 2n), 2),
  '-record.a - record.b': (a, b) => spell(-a - b, 2),
  'record.a * record.b': (a, b) => spell(a * b, 4),
  'record.a * 3 + 0.1': (a) => spell(a * 3n + 10n, 2),
  'record.a / record.b': (a, b) => spell(divide(a * 10n ** 30n, b), 30),
  'record.a % record.b': (a, b) => spell(a % b, 2),
  'round(record.a * 0.175, 2)': (a) => spell(divide(a * 175n, 1000n), 2),
  'round(record.a)': (a) => String(divide(a, 100n)),
  'floor(record.a)': (a) => String(floorOfCents(a)),
  'ceil(record.a)': (a) => String(-floorOfCents(-a)),
  'abs(record.a - record.b)': (a, b) => spell(a < b ? b - a : a - b, 2),
  'max(record.a, record.b) - min(record.a, record.b)': (a, b) => spell(a < b ? b - a : a - b, 2),
  'record.a < record.b ? record.a : record.b': (a, b) => spell(a < b ? a : b, 2),
};

for (const [kind, field] of Object.entries(KINDS)) {
  describe(`CEL on ${kind}`, () => {
    const largest = 'exact' in field ? 10n ** 24n : 10n ** 14n;
    const cents = fc.oneof(fc.bigInt(-largest, largest), fc.bigInt(-3000n, 3000n));

    for (const [expression, calculate] of Object.entries(ARITHMETIC)) {
      it(`agrees with integer arithmetic on ${expression}`, async () => {
        const fields = { a: field, b: field };
        const property = fc.property(cents, cents.filter(Boolean), (a, b) => {
          const values = { a: spell(a, 2), b: spell(b, 2) };
          const wanted = calculate(a, b);
          const literal = wanted.includes('.') ? wanted : `${wanted}.0`;
          const condition = `cel.bind(x, ${expression}, x == ${literal} && x < ${literal} + 1e-30)`;
          expect(verdict(fields, condition, values)).to.equal(true);
        });
        await fc.assert(property, { seed: 13, numRuns: 60 });
      });
    }

    it('passes each invoice that adds up, and none that is a cent off', async () => {
      const fields = { net: field, tax: field, gross: field };
      const isWrong = compileCondition(fields, 'record.net + record.tax != record.gross');
      const property = fc.property(cents, cents, fc.bigInt(-1n, 1n), (net, tax, error) => {
        const values = { net: spell(net, 2), tax: spell(tax, 2), gross: spell(net + tax + error, 2) };
        expect(isWrong(values)).to.equal(error !== 0n);
      });
      await fc.assert(property, { seed: 13, numRuns: 2000 });
    });

    const fields = { a: field, b: field, unset: field, n: Field.number(), data: Field.json() };
    const values = { a: '0.1', b: '0.2', n: 0.7, data: { rate: 1.1, parts: [0.2, 0.3] } };
    for (const condition of [
      'record.a - previous.a == -0.2 && record.a + record.n == 0.8 && record.a * record.data.rate == 0.11',
      'record.a < 0.10000000000000000001 && record.a != 0.10000000000000000001 && record.a == 1e-1',
      'record.a + record.b in [1, 0.3] && 0.3 in [record.a + record.b] && [record.a * 3] == [0.3]',
      'record.data.parts.exists(part, part == record.a + record.b) && record.a * 3 in record.data.parts',
      'record.data.parts.map(part, part + record.a) + [record.a] == [0.3, 0.4, 0.1]',
      '{"sum": record.a + record.b}.sum == 0.3 && record.data.parts[record.a * 10] == 0.3',
      'string(record.a + record.b) == "0.3" && string(record.a / 1e7) == "0.00000001" && string(7) == "7"',
      'int((record.a + record.n) * 10) == 8 && int(-record.a * 19) == -1 && uint(record.a * 30) == 3u',
      'double(record.a) + double("0.2") == 0.3 && double("0.10000000000000000001") > record.a',
      'type(record.a * 2) == double && 7 / 2 == 3 && double(7) / 2 == 3.5 && record.a * 10 == 1u',
      'coalesce(record.unset, 0) + record.a * 3 == 0.3 && record.a + record.b != null && !isEmpty(record.a * 0)',
      'record.a / 0 > 1e300 && -record.a / 0.0 < 0 && !((record.a - 0.1) / 0 >= 0) && record.a < double("inf")',
      'round(record.a * 25) == 3 && round(record.a * -25) == -3 && round(record.a * 1250, -1) == 130',
      'addDays("2025-01-01", record.a * 30) == "2025-01-04" && "a" + "b" == "ab" && now() - duration("1h") < now()',
    ]) {
      it(`finds true: ${condition}`, () =>
        expect(verdict(fields, condition, values, { a: '0.3' })).to.equal(true));
    }

    it('cannot add to a field that is unset', () => {
      expect(verdict(fields, 'record.unset + record.a > 0', values)).to.include('could not be evaluated');
    });

    it('is decimal in requiredWhen, readonlyWhen and defaults', async () => {
      const condition = 'record.a + record.b == 0.3';
      const hooks = compile(
        ObjectSchema.create({
          name: 'o',
          fields: {
            a: field,
            b: field,
            note: Field.text({ requiredWhen: condition, readonlyWhen: condition }),
            sum: { ...field, defaultValue: cel`record.a + record.b` },
            fee: { ...field, defaultValue: cel`1.1 * 3.0` },
          },
        }),
      );
      const amounts = { a: 0.1, b: 0.2 };
      expect(await refusal(() => hooks.beforeInsert(amounts))).to.eql(['note:required']);
      const stored = hooks.beforeInsert({ ...amounts, note: 'x' }).values;
      expect([String(stored.sum), String(stored.fee)]).to.eql(['0.3', '3.3']);
      expect(await refusal(() => hooks.beforeUpdate(stored, { note: 'y' }))).to.eql(['note:field_locked']);
    });
  });
}

describe('CEL and digits that no double has', () => {
  const a = Field.number({ exact: true });

  it('tells apart values that round to one double', () => {
    const condition =
      'record.a > previous.a && record.a == 9007199254740993 && previous.a != 9007199254740993';
    expect(verdict({ a }, condition, { a: '9007199254740993' }, { a: '9007199254740992' })).to.equal(true);
  });

  it('gives a default all its digits in an exact field, and the nearest double in a plain one', () => {
    const defaultValue = cel`record.a / 3`;
    const fields = { a, exact: { ...a, defaultValue }, plain: Field.number({ defaultValue }) };
    const hooks = compile(ObjectSchema.create({ name: 'o', systemFields: false, fields }));
    expect(hooks.beforeInsert({ a: 2 }).values).to.include({ exact: `0.${'6'.repeat(29)}7`, plain: 2 / 3 });
  });

  it('leaves a condition on plain numbers to doubles', () => {
    expect(verdict({ n: Field.number() }, 'record.n + 0.2 > 0.3', { n: 0.1 })).to.equal(true);
  });
});

describe('The scale of a field that is not exact', () => {
  const insert = (scale, amount) =>
    compile(ObjectSchema.create({ name: 'o', fields: { amount: Field.number({ scale }) } })).beforeInsert({
      amount,
    });

  it('goes by the digits that the number is written with', async () => {
    const property = fc.property(
      fc.double({ noNaN: true, min: 1e-6, max: 1e16 }),
      fc.nat(20),
      async (amount, scale) => {
        const places = String(amount).split('.')[1]?.length ?? 0;
        if (places <= scale) expect(insert(scale, amount).values.amount).to.equal(amount);
        else expect(await refusal(() => insert(scale, amount))).to.eql(['amount:max_scale']);
      },
    );
    await fc.assert(property, { seed: 13, numRuns: 500 });
  });
});
