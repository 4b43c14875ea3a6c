import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import {
  compile,
  defineLifecycle,
  Field,
  legalNextStates,
  ObjectSchema,
  toMermaid,
  withLifecycle,
  wrap,
} from 'writegate';
import { allowUsers, createHandler } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { codeOf, failure, fakeClock, pathOf, refusal } from '../support/outcomes.js';
import { folder, writegate } from '../support/processes.js';

const MACHINE = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  initialStates: [0],
  transitions: { 0: [1], 1: [0, 2], 2: [] },
};

const card = (status, validations = [MACHINE]) =>
  ObjectSchema.create({
    name: 'card',
    idType: 'increments',
    systemFields: false,
    fields: { name: Field.text(), status },
    validations,
  });

/** Each kind of field, with the form in which it reads a state. */
const FIELDS = [
  { title: 'a number field', field: Field.number(), read: Number },
  { title: 'an exact number field', field: Field.number({ exact: true }), read: String },
  { title: 'a select', field: Field.select(['0', '1', '2']), read: String },
  { title: 'a text field', field: Field.text(), read: String },
];

const cards = defineLifecycle({
  name: 'cards',
  object: 'card',
  initial: '0',
  states: ['0', '1', '2'],
  transitions: {
    publish: { from: '0', to: '1' },
    hide: { from: '1', to: '0' },
    expire: { from: '0', to: '2' },
  },
  triggers: { stale: { transition: 'expire', when: ['0'], after: () => 1000 } },
});

const createTable = (db) =>
  db.knex.schema.createTable('card', (table) => {
    table.increments();
    table.string('name');
    table.integer('status');
  });

for (const { title, field, read } of FIELDS) {
  const Card = card(field);

  describe(`Integer states in ${title}`, () => {
    it('are judged by the hooks, which take numbers and text alike', async () => {
      const { beforeInsert, beforeUpdate } = compile(Card);
      expect([0, '0', 0n].map((status) => beforeInsert({ status }).values.status)).to.eql(
        [0, 0, 0].map(read),
      );
      expect(await refusal(() => beforeInsert({ status: 1 }))).to.eql(['status:invalid_initial_state']);
      const { fields } = await failure(() =>
        beforeUpdate({ status: null }, { status: 2 }, { lastState: { status: 0 } }),
      );
      expect(fields[0].constraint).to.eql({ from: read(0), to: read(2), allowed: [read(1)] });
    });

    it('are given by legalNextStates as the field reads them', () => {
      expect([0, '1', 2].map((from) => legalNextStates(Card, 'status', from))).to.eql([
        [read(1)],
        [0, 2].map(read),
        [],
      ]);
    });

    it('are judged by wrap, which takes 0 for a state and not for a cleared one', async () => {
      const over = (status, lastState) =>
        wrap(Card, { get: () => ({ status }), update: () => true, lastState });
      expect((await over(0).update(1, { status: 1 })).status).to.equal(read(1));
      expect(await refusal(over(0).update(1, { status: null }))).to.eql(['status:invalid_transition']);
      expect(await refusal(over(null, () => 2).update(1, { status: 0 }))).to.eql([
        'status:invalid_transition',
      ]);
    });

    it('are governed by withLifecycle', async () => {
      const { beforeInsert, beforeUpdate } = compile(withLifecycle(card(field, []), cards));
      expect([{}, { status: 0 }].map((data) => beforeInsert(data).values.status)).to.eql([0, 0].map(read));
      expect(await refusal(() => beforeUpdate({ status: 0 }, { status: 1 }))).to.eql([
        'status:transition_required',
      ]);
    });
  });

  onEachDatabase(`An integer column under ${title}`, (db) => {
    beforeEach(() => createTable(db));
    const stored = () => db.knex('card').orderBy('id').pluck('status');

    it('is written, filtered and expected by numbers, with history and next states', async () => {
      const engine = await db.engine([Card]);
      const { id, status } = await engine.insert('card', { status: 0 });
      expect(status).to.equal(read(0));
      expect(await refusal(engine.update('card', id, { status: 2 }))).to.eql(['status:invalid_transition']);
      expect(await engine.nextStates('card', id, 'status')).to.eql([
        { to: read(1), allowed: true, blockers: [] },
      ]);
      await engine.update('card', id, { status: 1 }, { expect: { status: 0 } });
      await engine.updateMany('card', { status: 1 }, { status: 0 });
      await engine.update('card', id, { status: null });
      expect(await refusal(engine.update('card', id, { status: 2 }))).to.eql(['status:invalid_transition']);
      await engine.upsert('card', [{ id, status: 0 }], { on: ['id'] });
      expect(await engine.list('card', { where: { status: 0 } })).to.eql([
        { id, name: null, status: read(0) },
      ]);
      expect(await pathOf(engine, 'card', id)).to.eql(['>0', '0>1', '1>0', '0>', '>0']);
      expect(await stored()).to.eql([0]);
    });

    it('is guarded, increments included', async () => {
      const guarded = (await db.engine([Card])).guard();
      await guarded('card').insert([{ status: 0 }, { status: '0' }]);
      expect(await refusal(guarded('card').update({ status: 2 }))).to.eql(
        Array(2).fill('status:invalid_transition'),
      );
      expect(await refusal(guarded('card').where({ id: 1 }).increment('status', 2))).to.eql([
        'status:invalid_transition',
      ]);
      expect(await guarded('card').where({ id: 1 }).increment('status')).to.equal(1);
      expect(await guarded('card').where({ status: 1 }).update({ status: 2 })).to.equal(1);
      expect(await stored()).to.eql([2, 0]);
    });

    it('is audited, and a state that the machine lacks may be saved again', async () => {
      const engine = await db.engine([Card]);
      await db.knex('card').insert([0, 0, 7].map((status) => ({ status })));
      await engine.update('card', 3, { name: 'old', status: 7 });
      const { states, problems } = await engine.audit('card');
      expect(states.status).to.eql([
        { state: '0', count: 2, known: true },
        { state: '7', count: 1, known: false },
      ]);
      expect(problems.map(({ recordId }) => recordId)).to.eql([3]);
      expect(await pathOf(engine, 'card', 3)).to.eql([]);
    });

    it('is seeded and imported, and an import is undone', async () => {
      const engine = await db.engine([Card]);
      const records = [
        { name: 'a', status: 0 },
        { name: 'b', status: 2 },
      ];
      await engine.seed([{ object: 'card', records }]);
      expect((await engine.seed([{ object: 'card', records }])).datasets[0].skipped).to.equal(2);
      const csv = 'name,status\na,1\nb,0\nc,0\nd,1\n';
      const { jobId, results } = await engine.imports.run('card', {
        csv,
        writeMode: 'upsert',
        matchFields: ['name'],
      });
      expect(results.filter(({ ok }) => !ok).map(({ row, code }) => `${row} ${code}`)).to.eql([
        '2 invalid_transition',
        '4 invalid_initial_state',
      ]);
      expect(await stored()).to.eql([1, 2, 0]);
      await engine.imports.undo(jobId);
      expect(await stored()).to.eql([0, 2]);
    });

    it('is served over HTTP', async () => {
      const handler = createHandler(await db.engine([Card]), {
        authenticate: () => ({ id: 'u' }),
        authorize: allowUsers,
      });
      const call = async (method, path, body) => {
        const init = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
        return (await handler(new Request(`http://localhost/api/v1${path}`, init))).json();
      };
      const { record } = await call('POST', '/data/card', { status: 0 });
      expect((await call('GET', '/data/card?status=0')).records).to.eql([record]);
      expect((await call('GET', '/counts/card')).states).to.eql({ status: [{ state: '0', count: 1 }] });
      expect((await call('GET', '/meta/object/card/state/status?from=0')).next).to.eql([read(1)]);
      expect((await call('GET', '/data/card/1/state/status')).next).to.eql([
        { to: read(1), allowed: true, blockers: [] },
      ]);
      expect((await call('PATCH', '/data/card/1?expect.status=0', { status: 1 })).record.status).to.equal(
        read(1),
      );
      expect((await call('PATCH', '/data/card/1?expect.status=0', { status: 2 })).code).to.equal('CONFLICT');
    });

    it('follows a lifecycle, with its timers', async () => {
      const clock = fakeClock();
      const engine = await db.engine([card(field, [])], { lifecycles: [cards], clock, triggers: true });
      const { id } = await engine.insert('card', {});
      expect(await refusal(engine.update('card', id, { status: 1 }))).to.eql(['status:transition_required']);
      const { state, available } = await engine.lifecycles.view('cards', id);
      expect([state, available.map(({ name, allowed }) => [name, allowed])]).to.eql([
        '0',
        [['publish', true]],
      ]);
      await engine.lifecycles.fire('cards', id, 'publish');
      await engine.lifecycles.fire('cards', id, 'hide');
      clock.advance(1000);
      await engine.worker().drain();
      expect(await pathOf(engine, 'card', id)).to.eql(['>0', '0>1', '1>0', '0>2']);
      expect(await stored()).to.eql([2]);
    });

    it('is enforced by database triggers', async () => {
      const engine = await db.engine([Card], { triggers: true });
      const outcome = (query) =>
        query.then(
          () => 'passed',
          ({ message }) => /cannot [a-z ]+/.exec(message)?.[0] ?? message,
        );
      expect(await outcome(db.knex('card').insert({ status: 1 }))).to.equal('cannot start in that state');
      const { id } = await engine.insert('card', { status: 0 });
      expect(await outcome(db.knex('card').update({ status: 2 }))).to.equal('cannot make that move');
      expect(await outcome(db.knex('card').update({ status: 1 }))).to.equal('passed');
      await engine.update('card', id, { status: 2 });
      await engine.update('card', id, { status: 0 }, EXEMPT);
      expect(await stored()).to.eql([0]);
    });
  });
}

describe('A machine on a number field', () => {
  const Card = card(Field.number());

  it('is drawn with each state once', () => {
    expect(
      toMermaid(Card.validations[0])
        .split('\n')
        .map((line) => line.trim()),
    ).to.eql([
      'stateDiagram-v2',
      'state "0" as s0',
      'state "1" as s1',
      'state "2" as s2',
      '[*] --> s0',
      's0 --> s1',
      's1 --> s0',
      's1 --> s2',
      's2 --> [*]',
    ]);
  });

  it('does not load with a state that the field could never read as', async () => {
    for (const [field, transitions] of [
      [Field.number(), { 0: [1.5] }],
      [Field.number(), { '01': [] }],
      [Field.number({ exact: true, scale: 2 }), { 0: [] }],
    ]) {
      expect(await codeOf(() => card(field, [{ ...MACHINE, transitions }]))).to.equal('INVALID_SCHEMA');
    }
  });

  it('is linted with its seeds, and followed by the CLI', async () => {
    const cwd = folder({
      'card.json': JSON.stringify(card(Field.number(), [{ ...MACHINE, transitions: { 0: [1] } }])),
      'seed.yaml': 'object: card\nrecords: [{ name: a, status: 0 }, { name: b, status: 7 }]',
    });
    const lint = await writegate(['lint', 'seed.yaml', '--schema', 'card.json', '--format', 'json'], { cwd });
    expect(JSON.parse(lint.stdout).findings.map(({ rule, path }) => `${rule} ${path}`)).to.eql([
      'state-without-key validations[0].transitions',
      'seed-value-outside-state-machine records[1].status',
    ]);
    const next = await writegate(['next', 'card', '0', '--schema', 'card.json'], { cwd });
    expect(next).to.eql({ code: 0, stdout: '1\n', stderr: '' });
  });
});

onEachDatabase('Integer states', (db) => {
  for (const { title, field } of FIELDS.slice(0, 2)) {
    it(`get an integer column from sync for ${title}`, async () => {
      const engine = await db.engine([card(field)], { triggers: true });
      await engine.insert('card', { status: 0 });
      expect((await db.knex('card').columnInfo('status')).type).to.match(/^(big)?int/);
    });
  }

  it('are held by triggers in a column that can hold fractions', async () => {
    await db.knex.schema.createTable('card', (table) => {
      table.increments();
      table.decimal('status', 5, 2);
    });
    await db.engine([card(Field.number())], { triggers: true });
    await db.knex('card').insert({ status: 0 });
    await db.knex('card').update({ status: 1 });
    expect((await failure(db.knex('card').update({ status: 10 }))).message).to.include('writegate: ');
  });

  it('do not take a word for 0, in a filter or in a write', async () => {
    await createTable(db);
    const engine = await db.engine([card(Field.text())]);
    await engine.insert('card', { status: 0 });
    expect(await engine.list('card', { where: { status: 'draft' } })).to.eql([]);
    expect(await codeOf(engine.update('card', 1, { status: 'draft' }))).to.equal('VALIDATION_FAILED');
  });

  it('are drafted by init as a number field', async () => {
    await createTable(db);
    await db.knex('card').insert([10, 0, 2].map((status) => ({ status })));
    const cwd = folder();
    await writegate(['init', '--from-table', 'card', '--db', db.url], { cwd });
    const source = readFileSync(join(cwd, 'objects/card.ts'), 'utf8');
    expect(source).to.include('status: Field.number(),');
    expect(source).to.include("{ '0': [ 2, 10 ], '2': [ 0, 10 ], '10': [ 0, 2 ] }");
    expect((await writegate(['migrate', '--db', db.url], { cwd })).code).to.equal(0);
    expect((await writegate(['audit', '--db', db.url], { cwd })).code).to.equal(0);
  });
});
