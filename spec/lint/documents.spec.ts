import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { Field } from 'writegate';
import { lint } from '../../lib/lint/lint.js';
import { onEachDatabase } from '../support/databases.js';
import { invoice, line, MONEY, script, summary } from '../support/invoicing.js';
import { range } from '../support/outcomes.js';
import { ROOT } from '../support/processes.js';

const seed = (object, records) => ({ object, externalId: 'id', records });
const placesOf = async (definitions, seeds) =>
  (await lint(definitions, { seeds })).map(({ rule, path }) => `${rule} ${path}`);

describe('lint, on rules that read other records', () => {
  const objects = [invoice(), line()];

  it('judges a line by its seeded invoice, and an invoice by all of its lines', async () => {
    const lines = [
      { id: 'a0', invoice: 'a', price: 60 },
      { id: 'a1', invoice: 'a', price: '40.01' },
      { id: 'b0', invoice: 'b', price: 100 },
    ];
    const invoices = [{ id: 'a' }, { id: 'b', status: 'sent' }, { id: 'c', status: 'sent' }];
    const findings = await lint({ objects }, { seeds: [seed('line', lines), seed('invoice', invoices)] });
    expect(findings.map(({ path, message }) => `${path} ${message}`)).to.eql([
      'seeds[1].records[0] The record is refused because record.total > record.credit_limit.',
      'seeds[1].records[2] The record is refused because record.status != "draft" && record.line_count == 0.',
      'seeds[0].records[2] The record is refused because parent.status != "draft".',
    ]);
  });

  it('gives no verdict on a parent that the seeds do not create, or on one whose values are refused', async () => {
    const lines = [
      { id: 'a0', invoice: 'elsewhere' },
      { id: 'b0', invoice: 'b' },
    ];
    expect(
      await placesOf({ objects }, [seed('invoice', [{ id: 'b', status: 5 }]), seed('line', lines)]),
    ).to.eql([
      'seed-value-outside-state-machine seeds[0].records[0].status',
      'invalid_option seeds[0].records[0].status',
      'seed-reference-not-found seeds[1].records[0].invoice',
    ]);
  });

  it("follows one parent's total through 20,000 children", async () => {
    const counted = [invoice(), line({ validations: [script('full', 'parent.total >= 199.99')] })];
    const lines = range(20_000).map((i) => ({ id: `a${i}`, invoice: 'a', price: '0.01' }));
    const seeds = [seed('invoice', [{ id: 'a', credit_limit: 200 }]), seed('line', lines)];
    expect(await placesOf({ objects: counted }, seeds)).to.eql(['rule_violation seeds[1].records[19999]']);
  });

  it('warns of a value that is no option in parents, targets, formulas and options', async () => {
    const fields = {
      kind: Field.select(['goods', { value: 'fee', visibleWhen: 'parent.status == "drfat"' }]),
      is_fee: Field.formula({ expression: 'record.kind == "fees"' }),
    };
    const validations = [script('r', 'record.amount > 1 && related.invoice.status in ["sent", "piad"]')];
    const effects = [
      { name: 'mail', on: { object: 'line', when: 'record.is_fee && record.kind == "good"' }, run() {} },
    ];
    const findings = await lint({ objects: [invoice(), line({ fields, validations })], effects });
    expect(findings.map(({ path, hint }) => `${path}: ${hint}`)).to.eql([
      'line.validations[0].condition: Did you mean "paid"?',
      'line.fields.kind.options[1].visibleWhen: Did you mean "draft"?',
      'line.fields.is_fee.expression: Did you mean "fee"?',
      'mail.on.when: Did you mean "goods"?',
    ]);
  });

  it('places faults between objects where they are written, and blames no seed for them', async () => {
    const faulty = [
      invoice({
        fields: { notes: summary('note', 'count') },
        validations: [script('r', 'record.notes > 0')],
      }),
      line({
        fields: { stage: Field.select(['new', 'done']) },
        validations: [
          script('r', 'parent.stauts != "draft"'),
          script('off', 'parent.no == 1', { active: false }),
        ],
      }),
    ];
    const transitions = { finish: { from: 'new', to: 'done' } };
    const states = ['new', { name: 'done', final: true }];
    const lifecycles = [{ name: 'l', object: 'line', field: 'stage', initial: 'new', states, transitions }];
    const seeds = [seed('invoice', [{ id: 'a' }]), seed('line', [{ id: 'a0', invoice: 'a' }])];
    expect(await placesOf({ objects: faulty, lifecycles }, seeds)).to.eql([
      'invalid-definition invoice.fields.notes.summaryOperations.object',
      'invalid-definition line.validations[0].condition',
      'invalid-definition line.validations[1].condition',
    ]);
  });

  it('reports a circle between objects once, and parent in an effect', async () => {
    const circle = [
      invoice({ fields: { item: Field.lookup('line'), a: summary('line', 'sum', 'b') } }),
      line({ fields: { b: summary('invoice', 'sum', 'a') } }),
    ];
    const effects = [{ name: 'mail', on: { object: 'line', when: 'parent.status == "sent"' }, run() {} }];
    expect(await placesOf({ objects: circle, effects })).to.eql([
      'invalid-definition line.fields.b.summaryOperations.field',
      'invalid-definition mail.on.when',
    ]);
  });

  it('ships a JSON Schema that takes their keys and refuses a typo', () => {
    const isObject = new Ajv().compile(
      JSON.parse(readFileSync(join(ROOT, 'dist/object.schema.json'), 'utf8')),
    );
    const large = summary('line', 'max', 'price', {
      relationshipField: 'invoice',
      filter: { price: { $gte: 5 } },
    });
    const fields = {
      large,
      half: Field.formula({ expression: 'record.total / 2', returnType: 'currency', scale: 2 }),
      note: Field.text({
        trackHistory: true,
        readonlyWhen: { condition: 'record.total > 0', message: 'Locked.' },
      }),
      kind: Field.select([{ value: 'a', visibleWhen: 'current_user.id != null' }]),
    };
    const misspelt = invoice({ fields: { most: summary('line', 'maximum', 'price') } });
    expect([isObject([invoice({ fields }), line()]), isObject(misspelt)]).to.eql([true, false]);
  });
});

onEachDatabase('lint beside the loader, on rules that read other records', (db) => {
  it('finds an error exactly when loading into an empty database fails', async () => {
    const objects = [
      {
        name: 'customer',
        fields: {
          name: Field.text(),
          cap: Field.number(),
          best: Field.lookup('invoice'),
          owed: summary('invoice', 'sum', 'total'),
        },
        validations: [
          script('grew_too_much', 'record.owed - previous.owed > record.cap', { events: ['update'] }),
          script('best_is_empty', 'related.best != null && related.best.line_count == 0'),
        ],
      },
      {
        name: 'invoice',
        idType: 'increments',
        fields: {
          name: Field.text(),
          customer: Field.lookup('customer', { required: true }),
          status: Field.select(['draft', 'sent'], { defaultValue: 'draft' }),
          total: summary('line', 'sum', 'amount'),
          line_count: summary('line', 'count'),
        },
        validations: [script('has_lines', 'record.status == "sent" && record.line_count == 0')],
      },
      line({
        fields: {
          name: Field.text(),
          payer: Field.lookup('customer'),
          price: Field.currency({ ...MONEY, requiredWhen: 'parent.status == "sent"' }),
        },
        validations: [
          script('full', 'parent.total > 0.3'),
          script('in_debt', 'related.payer != null && related.payer.owed > 0.3'),
        ],
      }),
    ];
    const engine = await db.engine(objects);
    const pick = fc.constantFrom;
    const pair = (values) => fc.tuple(fc.record(values), fc.record(values));
    const lines = fc.array(
      fc.record({
        invoice: pick('i0', 'i1'),
        payer: pick(null, 'c0', 'c1'),
        price: pick('0.10', '0.20', '0.30', null),
        quantity: pick(1, 1, 2),
      }),
      { maxLength: 3 },
    );
    const named = (object, prefix, records) => ({
      object,
      records: records.map((record, i) => ({ name: `${prefix}${i}`, ...record })),
    });
    const seen = { true: 0, false: 0 };
    const agree = async (customers, invoices, first, second) => {
      const seeds = [
        named('line', 'a', first),
        named('customer', 'c', customers),
        named('invoice', 'i', invoices),
        named('line', 'b', second),
      ];
      const findings = await lint({ objects }, { seeds });
      const error = await engine.seed(seeds, { dryRun: true }).then(
        () => undefined,
        (thrown) => thrown,
      );
      const messages = findings.map(({ message }) => message);
      if (error) expect(messages, error.stack).to.include.members(error.fields.map(({ message }) => message));
      else expect(messages).to.eql([]);
      seen[error === undefined]++;
    };
    const property = fc.property(
      pair({ cap: pick(0.3, 0.6, 9, 9), best: pick(null, null, 'i0', 'i1') }),
      pair({ customer: pick('c0', 'c1'), status: pick('draft', 'draft', 'draft', 'sent') }),
      lines,
      lines,
      agree,
    );
    await fc.assert(property, { seed: 1, numRuns: 120 });
    expect(Math.min(seen.true, seen.false)).to.be.above(25);
  });
});
