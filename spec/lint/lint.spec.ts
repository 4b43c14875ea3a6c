import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { cel, defineWorkflow, Field, ObjectSchema, WritegateError } from 'writegate';
import { lint } from '../../lib/lint/lint.js';
import { REPORTERS } from '../../lib/lint/reporters.js';
import config from '../../schemas/writegate.config.js';
import { onEachDatabase } from '../support/databases.js';
import { Request, request } from '../support/objects.js';
import { folder, ROOT } from '../support/processes.js';

const rulesOf = async (definitions, seeds) =>
  (await lint({ objects: [], ...definitions }, { seeds })).map(({ severity, rule }) => `${severity} ${rule}`);

describe('lint', () => {
  it('warns wherever a condition compares a select with a value that is no option', async () => {
    const fields = {
      status: Field.select(['open', 'paid', '1']),
      flags: Field.multiselect(['red']),
      tags: Field.tags(),
      note: Field.text({ requiredWhen: '"opne" != previous.status', readonlyWhen: 'record.status == 1' }),
    };
    const script = (condition) => ({ type: 'script', condition });
    const validations = [
      { name: 'a', ...script('record.status == "piad" || record.status in ["open", "void", null]') },
      {
        name: 'b',
        type: 'conditional',
        when: '"rde" in record.flags',
        then: script('record.flags.all(f, f != "blue")'),
      },
      { name: 'c', ...script('record.status == "paid" && "x" in record.tags && record.note == "x"') },
    ];
    const object = ObjectSchema.create({ name: 'bill', fields, validations });
    const effects = [{ name: 'mail', on: { object, when: 'record.status == "Paid"' }, run() {} }];
    const findings = await lint({ objects: [object], effects });
    expect(findings[0]).to.include({
      severity: 'warning',
      rule: 'unknown-option',
      message: 'status is compared with "piad", which is not one of its options.',
    });
    expect(findings.map(({ path, hint }) => `${path}: ${hint}`)).to.eql([
      'bill.validations[0].condition: Did you mean "paid"?',
      'bill.validations[0].condition: Its options are: open, paid, 1.',
      'bill.validations[1].when: Did you mean "red"?',
      'bill.validations[1].then.condition: Its options are: red.',
      'bill.fields.note.requiredWhen: Did you mean "open"?',
      'bill.fields.note.readonlyWhen: Did you mean "1"?',
      'mail.on.when: Did you mean "paid"?',
    ]);
  });

  it('reports everything in one run, at its line and column', async () => {
    const root = folder({
      'a.json':
        '[\n  { "object": "request", "records": [\n    { "title": "é" },\n    { "title": "ü", "amount": "x" }\n  ] }\n]',
      'b.yaml': 'object: request\nrecords:\n  - title: 0071\n    stauts: draft\n  - title: é\n',
      'c.yaml': 'object: request\nrecords: [\n  a: b: c',
      'd.ts': "export const seed = { object: 'request', records: [{ title: 'd', amount: [] as unknown }] };",
      'e.json': '{\n "object": "request",\n "records": [,]\n}',
      'request.csv': '\uFEFFtitle,amount,status\r\n"a, b",1,aproved\r\nc,"1,234",\r\n',
      'request.jsonl': '{"title":"j"}\n\n{"title":"k","amount":true}\nnot json\n',
      'requests.csv': 'title\nz',
    });
    const findings = await lint({ objects: [Request] }, { seeds: [root] });
    expect(
      findings.map(
        ({ file, line, column, path, rule }) =>
          `${file.slice(root.length + 1)}:${line}:${column} ${path} ${rule}`,
      ),
    ).to.eql([
      'a.json:4:21 [0].records[1].amount invalid_number',
      'b.yaml:4:5 records[0].stauts unknown_field',
      'b.yaml:5:5 records[1].title duplicate_natural_key',
      'c.yaml:3:7  unreadable-file',
      'd.ts:null:null seed.records[0].amount invalid_type',
      'e.json:3:14  unreadable-file',
      'request.csv:2:10 records[0].status seed-value-outside-state-machine',
      'request.csv:2:10 records[0].status invalid_option',
      'request.csv:3:3 records[1].amount ambiguous_number',
      'request.jsonl:3:14 records[1].amount invalid_number',
      'request.jsonl:4:1 records[2]._record invalid_json',
      'requests.csv:null:null  unreadable-file',
    ]);
    expect(findings[1]).to.include({
      severity: 'error',
      message: '"stauts" is not a field of request.',
      hint: 'Did you mean "status"?',
    });
  });

  it('takes a mid-lifecycle value, and warns of one that the machine does not name', async () => {
    const objects = [request({ fields: { status: Field.text(), parent: Field.lookup('request') } })];
    const records = [
      { title: 'a', status: 'approved' },
      { title: 'b', status: 'lost', parent: 'a' },
      { title: 'c', parent: 'elsewhere' },
    ];
    expect(await rulesOf({ objects }, [{ object: 'request', mode: 'insert', records }])).to.eql([
      'warning seed-insert-duplicates',
      'warning seed-value-outside-state-machine',
      'warning seed-reference-not-found',
    ]);
  });

  it('checks each environment by itself', async () => {
    const dataset = (env) => ({ object: 'request', env, records: [{ title: 'a' }] });
    expect(await rulesOf({ objects: [Request] }, [dataset('dev'), dataset('prod')])).to.eql([]);
    expect(await rulesOf({ objects: [Request] }, [dataset('dev'), dataset(['prod', 'dev'])])).to.eql([
      'error duplicate_natural_key',
    ]);
  });

  it('warns of doubtful schemas', async () => {
    const status = Field.select({ required: true, options: [{ value: 'a', default: true }, 'b', 'c'] });
    const object = request({
      fields: { status },
      machine: { initialStates: ['a'], events: ['update'], transitions: { a: ['b'], c: [] } },
    });
    expect(await rulesOf({ objects: [object] })).to.eql(
      ['state-without-key', 'unreachable-state', 'initial-states-not-enforced', 'option-default-ignored'].map(
        (rule) => `warning ${rule}`,
      ),
    );
  });

  it('checks objects, lifecycles and workflows together, custom instructions included', async () => {
    const workflows = [
      defineWorkflow({ key: 'a', nodes: [{ type: 'open-ticket', key: 'n', config: {} }] }),
      defineWorkflow({ key: 'b', nodes: [{ type: 'open-tikcet', key: 'n' }] }),
    ];
    const lifecycles = [
      {
        name: 'l',
        object: 'request',
        initial: 'draft',
        states: ['draft', 'approved'],
        transitions: { jump: { from: 'draft', to: 'approved' } },
      },
    ];
    const findings = await lint({
      objects: [Request, { name: 'bad', fields: { a: {} } }],
      lifecycles,
      workflows,
      instructions: config.instructions,
    });
    expect(findings.map(({ path }) => path)).to.eql([
      'bad.fields.a.type',
      'l.transitions.jump',
      'a.nodes[0].config.title',
      'b.nodes[0].type',
    ]);
    expect(await lint(config, { seeds: [join(ROOT, 'fixtures/seeds')] })).to.eql([]);
  });

  it('keeps data from becoming a GitHub command', () => {
    const found = {
      severity: 'error',
      rule: 'r',
      message: 'a\n::stop 100%',
      hint: null,
      file: 'a,b.csv',
      line: 1,
      column: 2,
      path: '',
    };
    expect(REPORTERS.github([found])).to.equal(
      '::error file=a%2Cb.csv,line=1,col=2,title=r::a%0A::stop 100%25',
    );
  });

  it('ships JSON Schemas that take the examples and refuse a typo', () => {
    const [isObject, isSeed] = ['object', 'seed'].map((name) =>
      new Ajv().compile(JSON.parse(readFileSync(join(ROOT, `dist/${name}.schema.json`), 'utf8'))),
    );
    const seed = JSON.parse(readFileSync(join(ROOT, 'fixtures/seeds/orders.json'), 'utf8'));
    expect([
      isObject(config.objects),
      isObject({ ...Request, validation: [] }),
      isSeed(seed),
      isSeed({ ...seed, mode: 'merge' }),
    ]).to.eql([true, false, true, false]);
  });
});

onEachDatabase('lint beside the loader', (db) => {
  it('finds an error exactly when loading into an empty database fails', async () => {
    const fields = {
      name: Field.text(),
      code: Field.number({ unique: true }),
      kind: Field.select(['x', 'y']),
      day: Field.date(),
    };
    const objects = [
      ObjectSchema.create({
        name: 'a',
        idType: 'increments',
        fields: { ...fields, link: Field.lookup('b', { requiredWhen: 'record.kind == "y"' }) },
      }),
      ObjectSchema.create({
        name: 'b',
        fields: { ...fields, link: Field.lookup('a', { unique: true }) },
        validations: [{ type: 'script', name: 'r', condition: 'record.code == 3 && record.link != null' }],
      }),
    ];
    const engine = await db.engine(objects);
    const mostly = (good, ...bad) => fc.oneof({ weight: 25, arbitrary: good }, fc.constantFrom(...bad));
    const name = fc.constantFrom(...'pqrstuv');
    const record = fc.record(
      {
        name: mostly(name, null, 5),
        code: mostly(fc.nat(9), '1.0', 'z'),
        kind: mostly(fc.constant('x'), 'y', 'y', 'z'),
        day: mostly(fc.constant(cel`daysAgo(1)`), cel`nope()`, '2025-02-30'),
        link: name,
      },
      { requiredKeys: ['name'] },
    );
    const dataset = fc.record({
      object: fc.constantFrom('a', 'b'),
      mode: mostly(fc.constantFrom('upsert', 'ignore'), 'insert', 'insert', 'update', 'update', 'merge'),
      records: fc.array(mostly(record, 1, { name: 'w', extra: 1 }), { maxLength: 4 }),
    });
    const seen = { true: 0, false: 0 };
    const agree = async (given) => {
      const targets = (object) =>
        given
          .filter((other) => other.object !== object && other.mode !== 'update')
          .flatMap(({ records }) => records.map((one) => one.name));
      const inside = (object) => (one) =>
        one.link === undefined || targets(object).includes(one.link) ? one : { ...one, link: undefined };
      const seeds = given.map((one) => ({ ...one, records: one.records.map(inside(one.object)) }));
      const findings = (await lint({ objects }, { seeds })).filter(({ severity }) => severity === 'error');
      const error = await engine.seed(seeds, { dryRun: true }).then(
        () => undefined,
        (thrown) => thrown,
      );
      expect(error === undefined || error instanceof WritegateError, error?.stack).to.equal(true);
      expect(findings.length > 0, error?.message ?? findings[0]?.message).to.equal(error !== undefined);
      seen[error === undefined]++;
    };
    await fc.assert(fc.property(fc.array(dataset, { minLength: 1, maxLength: 3 }), agree), {
      seed: 1,
      numRuns: 400,
    });
    expect(Math.min(seen.true, seen.false)).to.be.above(100);
  });
});
