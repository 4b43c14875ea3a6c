import { expect } from 'chai';
import { compile, compileAll, Field } from 'writegate/core';
import { EVERY_EVENT, invoice, line, MONEY, script, summary } from '../support/invoicing.js';

/** What a hook says: `ok`, the rules or codes that refuse, or the message of any other error. */
function outcome(work) {
  try {
    work();
    return 'ok';
  } catch (error) {
    if (error.code !== 'VALIDATION_FAILED') return error.message;
    return error.fields.map(({ rule, code, constraint }) => constraint?.reason ?? rule ?? code).join();
  }
}

const DRAFT = { status: 'draft' };
const SENT = { status: 'sent' };

const COMPILERS = {
  'compiled alone': (object) => compile(object),
  'compiled together': (object, ...others) => compileAll([object, ...others])[object.name],
};

for (const [how, hooksOf] of Object.entries(COMPILERS)) {
  describe(`Hooks that read other records, ${how}`, () => {
    const lines = hooksOf(line(), invoice());
    const stored = { id: 'a0', invoice: 'a' };

    it('judge an insert, an update and a delete by the parent', () => {
      const outcomes = (ctx) => [
        outcome(() => lines.beforeInsert({ invoice: 'a' }, ctx)),
        outcome(() => lines.beforeUpdate(stored, { note: 'x' }, ctx)),
        outcome(() => lines.beforeDelete(stored, ctx)),
      ];
      expect(outcomes({ parent: DRAFT })).to.eql(['ok', 'ok', 'ok']);
      expect(outcomes({ parent: SENT })).to.eql(['frozen', 'frozen', 'frozen']);
      expect(outcomes({ related: { invoice: SENT } })).to.eql(['frozen', 'frozen', 'frozen']);
    });

    it('judge a move by both parents', () => {
      const move = (ctx) => outcome(() => lines.beforeUpdate(stored, { invoice: 'b' }, ctx));
      expect([
        move({ parent: DRAFT, previousParent: DRAFT }),
        move({ parent: SENT, previousParent: DRAFT }),
        move({ parent: DRAFT, previousParent: SENT }),
        move({ parent: DRAFT, previousRelated: { invoice: SENT } }),
      ]).to.eql(['ok', 'frozen', 'frozen', 'frozen']);
    });

    it('say what the caller has left out', () => {
      expect([
        outcome(() => lines.beforeInsert({ invoice: 'a' })),
        outcome(() => lines.beforeInsert({ invoice: 'a' }, { parent: {} })),
        outcome(() => lines.beforeUpdate(stored, { invoice: 'b' }, { parent: DRAFT })),
        outcome(() => hooksOf(invoice(), line()).beforeUpdate(DRAFT, {})),
        outcome(() => lines.beforeDelete({ id: 'a0' }, { parent: SENT })),
        outcome(() => hooksOf(invoice(), line()).beforeDelete({ id: 'a' })),
      ]).to.eql([
        'line: its rules read the record that invoice points to. Give it as ctx.parent.',
        'line: ctx.parent lacks status, which the rules read.',
        'line: its rules read the record that invoice pointed to. Give it as ctx.previousParent.',
        'invoice: the stored record lacks total, which the rules read.',
        'line: the stored record lacks invoice, which the rules read.',
        'invoice: the stored record lacks status, which the rules read.',
      ]);
    });

    it('refuse a lookup that is invalid or points to nothing, and let a stored one have lost its target', () => {
      const lenient = hooksOf(line({ validations: [script('r', 'parent != null', EVERY_EVENT)] }), invoice());
      expect([
        outcome(() => lenient.beforeInsert({ invoice: true })),
        outcome(() => lenient.beforeInsert({ invoice: 'a' }, { parent: null })),
        outcome(() => lenient.beforeDelete(stored, { parent: null })),
      ]).to.eql(['invalid_type', 'reference_not_found', 'ok']);
    });

    it("read a parent's decimals, dates and text as what they are", () => {
      const fields = { code: Field.text(), due: Field.date(), at: Field.datetime(), memo: Field.text() };
      const values = { code: '007', due: '2030-01-31', at: '2030-01-31T10:00:00.000Z', memo: null };
      const parent = { ...values, credit_limit: '12345678901234567.30', total: '0.30', line_count: 2 };
      const conditions = [
        'parent.total == record.price + 0.2',
        'parent.credit_limit - parent.total == 12345678901234567.0',
        'parent.credit_limit > parent.total && parent.line_count == 2',
        'parent.code == record.code && parent.code == "007" && parent.code != "7"',
        'parent.code in ["007"] && parent.code.startsWith("00") && size(parent.code) == 3',
        'parent.due == record.due && parent.due < record.at && parent.at > date("2030-01-31")',
        'daysBetween(parent.due, addDays(parent.at, 2)) == 2',
        'has(parent.memo) == has(record.memo) && parent.memo == null',
        '[{"code": 1}].all(parent, parent.code == 1) && parent.code == "007"',
        '[parent.code].all(parent, parent != null)',
      ];
      const outcomes = conditions.map((condition) => {
        const hooks = hooksOf(
          line({ fields, validations: [script('holds', condition)] }),
          invoice({ fields }),
        );
        return [
          condition,
          outcome(() => hooks.beforeInsert({ invoice: 'a', price: '0.10', ...values }, { parent })),
        ];
      });
      expect(outcomes).to.eql(conditions.map((condition) => [condition, 'holds']));
    });

    it('work out formulas from summaries, and start a new record with none of its children', () => {
      const fields = {
        least: summary('line', 'min', 'price'),
        triple: Field.formula({ expression: 'record.least * 3' }),
      };
      const validations = [
        script('r', 'record.triple == 0.3'),
        script('new', 'record.least == null && record.total == 0'),
      ];
      const invoices = hooksOf(invoice({ fields, validations }), line());
      const record = { ...DRAFT, credit_limit: '1.00', total: '0.10', line_count: 1, least: '0.10' };
      expect([
        outcome(() => invoices.beforeUpdate(record, {})),
        outcome(() => invoices.beforeInsert({})),
      ]).to.eql(['r', 'new']);
    });

    it('lock a field by the record that a plain lookup pointed to, and ask for none while it is empty', () => {
      const fields = {
        source: Field.lookup('invoice'),
        note: Field.text({ readonlyWhen: 'related.source != null && related.source.status == "sent"' }),
      };
      const hooks = hooksOf(line({ fields, validations: [] }), {
        name: 'invoice',
        fields: { status: Field.text() },
      });
      const ctx = { previousRelated: { source: SENT } };
      expect([
        outcome(() => hooks.beforeUpdate({ source: 'a' }, { source: null, note: 'x' }, ctx)),
        outcome(() => hooks.beforeUpdate({ source: null }, { note: 'x' })),
      ]).to.eql(['field_locked', 'ok']);
    });
  });
}

describe('Formulas', () => {
  const fields = {
    price: Field.currency(MONEY),
    weight: Field.number(),
    missing: Field.number(),
    name: Field.text(),
    due: Field.date(),
  };
  const row = { price: '0.10', weight: 0, missing: null, name: 'a', due: '2030-01-31' };

  for (const [expression, more, value] of [
    ['record.price * 3', {}, '0.30'],
    ['record.price / 3', { scale: 3 }, '0.033'],
    ['record.weight + 0.1 + 0.2', { returnType: 'currency' }, 0.3],
    ['record.weight * -1', {}, 0],
    ['record.missing + 1', {}, null],
    ['coalesce(record.missing, 2)', {}, 2],
    ['record.weight > 0 ? record.price : null', {}, null],
    ['1 / record.weight', {}, null],
    ['record.weight / record.weight', {}, null],
    ['record.price / record.weight', {}, null],
    ['record.name + "!"', {}, 'a!'],
    ['record.price > 0', {}, true],
    ['addDays(record.due, 1)', {}, '2030-02-01'],
    ['addDays(record.due, 1)', { returnType: 'datetime' }, '2030-02-01T00:00:00.000Z'],
    ['now()', {}, '1970-01-01T00:00:00.000Z'],
    ['[record.name, 1]', {}, ['a', 1]],
  ]) {
    it(`give ${JSON.stringify(value)} for ${expression}`, () => {
      const hooks = compile({
        name: 'item',
        fields: { ...fields, result: Field.formula({ expression, ...more }) },
      });
      expect(hooks.complete(row, {}, new Date(0)).result).to.eql(value);
    });
  }
});
