import { expect } from 'chai';
import { compile, defineEffect, defineLifecycle, defineWorkflow, Field, ObjectSchema } from 'writegate';
import { createHandler } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { range } from '../support/outcomes.js';
import { workbook } from '../support/workbooks.js';

const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));
const fields = {
  name: Field.textarea(),
  data: Field.json(),
  price: Field.currency({ exact: true }),
  size: Field.number({ exact: true }),
  status: Field.select(['a', 'b']),
};
const define = (more) => ObjectSchema.create({ name: 'thing', fields, ...more });
const script = (condition) => compile(define({ validations: [{ type: 'script', name: 's', condition }] }));
const ones = (count) => `[${range(count).map(() => 1)}]`;

/** Does the work with the largest number that is allowed, and then with the next, which must be refused. */
async function expectLimit(most, work, refusal) {
  await work(most);
  const error = await (async () => work(most + 1))().then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error?.message).to.include(refusal);
}

describe('A definition takes as much as its limit, and no more, of', () => {
  for (const [title, most, work, refusal] of [
    ['characters of CEL', 20_000, (n) => script('true'.padEnd(n - 8) + ' || true'), 'over 20000 characters'],
    // The call, the comparison, its zero and the seven lists are ten nodes.
    [
      'nodes of CEL',
      5000,
      (n) => script(`size([${range(5).map(() => ones(900))},${ones(n - 4510)}]) > 0`),
      'maxAstNodes',
    ],
    ['nesting in CEL', 99, (n) => script(`${'('.repeat(n)}true${')'.repeat(n)}`), 'maxDepth'],
    ['items in a CEL list', 1000, (n) => script(`size(${ones(n)}) > 0`), 'maxListElements'],
    [
      'entries in a CEL map',
      1000,
      (n) => script(`size({${range(n).map((i) => `${i}:1`)}}) > 0`),
      'maxMapEntries',
    ],
    [
      'places of round',
      30,
      (n) => script(`round(record.price, ${n}) < 0`).beforeInsert({ price: '1' }),
      'round takes from -30 to 30',
    ],
    [
      'nesting in a value that CEL reads',
      64,
      (n) => script('size(actor.list) == 0').beforeInsert({}, { actor: { id: 1, list: nested(n) } }),
      'nested too deeply',
    ],
    ['nesting', 64, (n) => compile(define({ meta: { list: nested(n - 1) } })), 'more than 64 deep'],
    [
      'characters in a state',
      255,
      (n) =>
        compile(
          define({
            validations: [
              { type: 'state_machine', name: 'm', field: 'name', transitions: { a: ['x'.repeat(n)] } },
            ],
          }),
        ),
      '1 to 255 characters',
    ],
  ]) {
    it(title, () => expectLimit(most, work, refusal));
  }
});

onEachDatabase('The engine takes as much as its limit, and no more, of', (db) => {
  let engine, result;
  const effect = defineEffect({ name: 'e', onSuccess: 'back', run: () => result });
  const things = defineLifecycle({
    name: 'things',
    object: define(),
    initial: 'a',
    states: ['a', 'b'],
    transitions: { go: { from: 'a', to: 'b', effects: [effect] }, back: { from: 'b', to: 'a' } },
  });
  const Other = define({ name: 'other' });
  const Coded = ObjectSchema.create({ name: 'coded', primaryKey: 'code', fields: { code: Field.text() } });
  const insert = (values) => engine.insert('other', values);
  const fire = async (options) =>
    engine.lifecycles.fire('things', (await engine.insert('thing', {})).id, 'go', options);
  const input = (bytes) => ({ a: 'x'.repeat(bytes - '{"a":""}'.length) });

  async function runWithResult(length) {
    result = input(length);
    await fire();
    await engine.worker().drain();
    const [failed] = await engine.runs.list({ status: 'failed' });
    if (failed) throw new Error(failed.error);
  }

  async function send(path, body) {
    const handler = createHandler(engine, {
      authenticate: () => ({ id: 'u', isAdmin: true }),
      authorize: () => true,
    });
    const init = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body };
    const response = await handler(new Request(`http://localhost/api/v1/data/other${path}`, init));
    if (!response.ok) throw new Error(await response.text());
  }
  const csv = `name\n${`${'x'.repeat(99_000)}\n`.repeat(200)}`;

  beforeEach(async () => {
    const workflows = [defineWorkflow({ key: 'w', nodes: [] })];
    engine = await db.engine([Other, Coded], { lifecycles: [things], workflows });
  });

  for (const [title, most, work, refusal] of [
    ['nesting in a JSON value', 64, (n) => insert({ data: nested(n) }), 'more than 64 deep'],
    ['digits before the point', 35, (n) => insert({ price: '9'.repeat(n) }), 'digits before the point'],
    ['digits after the point', 30, (n) => insert({ size: `0.${'9'.repeat(n)}` }), '30'],
    ["characters of a run's result", 1e6, runWithResult, 'over 1 MB'],
    ['characters in a key', 255, (n) => engine.insert('coded', { code: 'x'.repeat(n) }), '255'],
    ['characters in a requestId', 255, (n) => fire({ requestId: 'x'.repeat(n) }), '255'],
    [
      'characters in an eventKey',
      255,
      (n) => engine.workflows.trigger('w', {}, { eventKey: 'x'.repeat(n) }),
      '255',
    ],
    ["bytes of a transition's input", 65_536, (n) => fire({ input: input(n) }), 'at most 65536'],
    ["bytes of a workflow's input", 65_536, (n) => engine.workflows.trigger('w', input(n)), 'at most 65536'],
    [
      "bytes of a request's body",
      1e6,
      (n) => send('', JSON.stringify({ name: 'x'.repeat(999_000) }).padEnd(n)),
      'over 1 MB',
    ],
    [
      "bytes of an import's body",
      20e6,
      (n) => send('/import', JSON.stringify({ csv }).padEnd(n)),
      'over 20 MB',
    ],
    [
      "nesting in a request's body",
      32,
      (n) => send('', JSON.stringify({ data: nested(n - 1) })),
      'more than 32 deep',
    ],
    [
      "columns of a workbook's sheet",
      16_384,
      (n) =>
        engine.imports.run('other', {
          bytes: workbook([['name'], [...range(n - 1).map(() => null), 1]]),
          format: 'xlsx',
        }),
      'over 16,384 columns',
    ],
    ['records in a page', 500, (n) => send(`?limit=${n}`), 'from 1 to 500'],
  ]) {
    it(title, () => expectLimit(most, work, refusal));
  }
});

onEachDatabase('The engine keeps as much as its limit, and no more, of', (db) => {
  it("a run's error and its actor", async () => {
    const noted = [];
    const run = ({ actor, record }) => {
      noted.push(actor.note !== undefined);
      throw new Error(record.name);
    };
    const effects = [defineEffect({ name: 'e', on: { object: 'thing' }, retry: { attempts: 1 }, run })];
    const engine = await db.engine([define()], { effects });
    for (const more of [0, 1]) {
      const actor = { id: 1, note: 'x'.repeat(4096 - '{"id":1,"note":""}'.length + more) };
      await engine.insert('thing', { name: 'x'.repeat(2000 + more) }, { actor });
      await engine.worker().drain();
    }
    expect([noted, (await engine.runs.list()).map(({ error }) => error.length)]).to.eql([
      [true, false],
      [2000, 2000],
    ]);
  });

  it('the records that one page puts to authorize', async () => {
    const engine = await db.engine([define()]);
    await engine.insertMany(
      'thing',
      range(11_000).map(() => ({})),
    );
    let asked = 0;
    const handler = createHandler(engine, {
      authenticate: () => ({ id: 'u' }),
      authorize: ({ record }) => !record || ++asked < 0,
    });
    const page = await (await handler(new Request('http://localhost/api/v1/data/thing'))).json();
    expect([page.records, typeof page.nextCursor, asked]).to.eql([[], 'string', 10_000]);
  });

  if (db.dialect === 'mysql') {
    it('indexed text', async () => {
      const engine = await db.engine([
        define({ fields: { name: Field.text({ unique: true, maxLength: 1000 }) } }),
      ]);
      await expectLimit(768, (n) => engine.insert('thing', { name: 'x'.repeat(n) }), '768');
    });
  }
});
