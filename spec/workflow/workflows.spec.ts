import { expect } from 'chai';
import {
  ConditionInstruction,
  defineWorkflow,
  Field,
  Instruction,
  ObjectSchema,
  RunInstruction,
  TerminateInstruction,
} from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { Request } from '../support/objects.js';
import { codeOf, failure, gate, range, until } from '../support/outcomes.js';

const step = (key, run = () => key, config) => RunInstruction.create({ key, config: { run, ...config } });
const flow = (nodes, rest) => defineWorkflow({ key: 'w', nodes, ...rest });
const outcomes = async (engine) => {
  await engine.worker().drain();
  return (await engine.runs.list())
    .reverse()
    .map(({ status, steps, error }) => [
      status,
      steps.map(({ key }) => key).join(),
      ...(error ? [error] : []),
    ]);
};

class Pick extends Instruction {
  static type = 'pick';
  static branches = ['left', 'right'];
  static result = { type: 'number' };
  static validateConfig = (config) => (config.by ? [] : [{ path: 'by', message: 'is required.' }]);

  async run() {
    return this.services.choose(this.context.input[this.config.by]);
  }
}

onEachDatabase('A workflow', (db) => {
  const setUp = (workflows, options) => db.engine([Request], { workflows, ...options });

  it('adds money in decimal, in its trigger and in its conditions', async () => {
    const money = Field.currency({ exact: true, scale: 2 });
    const Bill = ObjectSchema.create({ name: 'bill', fields: { net: money, tax: money, gross: money } });
    const conditions = [
      'input.net + input.tax == input.gross && input.tax < input.net && input.gross > parameters.limit',
      'double(input.sum) - input.net == 4.2 && parameters.limit + 0.2 == 0.3',
      'input.tax == "4.20" && input.tax + " EUR" == "4.20 EUR" && input.tax.endsWith("0") && has(input.tax)',
    ];
    const nodes = conditions.map((condition, i) =>
      ConditionInstruction.create({
        key: `if${i}`,
        config: { condition },
        branches: { yes: [step(`yes${i}`)] },
      }),
    );
    const on = {
      object: Bill,
      when: 'record.net + record.tax == record.gross',
      input: (record) => ({ ...record, sum: record.gross }),
    };
    const engine = await db.engine([Bill], { workflows: [flow(nodes, { on, parameters: { limit: 0.1 } })] });
    for (const gross of ['24.19', '24.20']) await engine.insert('bill', { net: '19.99', tax: '4.20', gross });
    expect(await outcomes(engine)).to.eql([['succeeded', 'if0,yes0,if1,yes1,if2,yes2']]);
  });

  it('runs its nodes in order, with branches that rejoin or end it', async () => {
    const stop = TerminateInstruction.create({
      key: 'stop',
      config: { outcome: 'failure', message: 'Too large.' },
    });
    const inner = ConditionInstruction.create({
      key: 'huge',
      config: { condition: 'results.double > 100' },
      branches: { yes: [stop] },
    });
    const nodes = [
      step('double', ({ input }) => input.n * 2),
      ConditionInstruction.create({
        key: 'big',
        config: { condition: 'results.double > parameters.limit' },
        branches: { yes: [inner], no: [step('small')] },
      }),
      step('last', ({ results }) => results.double + 1),
    ];
    const engine = await setUp([flow(nodes, { parameters: { limit: 10 } })]);
    for (const n of [1, 6, 60]) await engine.workflows.trigger('w', { n });
    await engine.workflows.configure('w', { parameters: { limit: 20 } });
    await engine.workflows.trigger('w', { n: 6 });
    expect(await outcomes(engine)).to.eql([
      ['succeeded', 'double,big,small,last'],
      ['succeeded', 'double,big,huge,last'],
      ['failed', 'double,big,huge,stop', 'Too large.'],
      ['succeeded', 'double,big,small,last'],
    ]);
    expect((await engine.runs.list())[0]).to.deep.include({
      result: 13,
      parameters: { limit: 20 },
      revision: (await engine.workflows.list())[0].revision,
    });
  });

  it('makes one run of each workflow for an event key, even in a race', async () => {
    const engine = await setUp([flow([step('a')]), flow([step('b')], { key: 'other' })]);
    const answers = await Promise.all(
      range(8).map((i) => engine.workflows.trigger(i % 2 ? 'w' : 'other', {}, { eventKey: 'k' })),
    );
    await engine.workflows.trigger('w', {}, { eventKey: 'K' });
    expect(answers).to.eql(range(8).map(() => ({ status: 'accepted', eventKey: 'k' })));
    expect((await outcomes(engine)).map(([, steps]) => steps).sort()).to.eql(['a', 'a', 'b']);
  });

  it('creates nothing when it is unknown, disabled, rolled back or given bad input', async () => {
    const workflows = [
      flow([step('a')], {
        inputSchema: { type: 'object', properties: { n: { type: 'number' } } },
        on: { object: 'request' },
      }),
    ];
    const engine = await setUp(workflows);
    const { trigger } = engine.workflows;
    const attempts = [
      trigger('w', { n: 'x' }),
      trigger('w', { text: 'é'.repeat(33_000) }),
      trigger('w', {}, { parentRunId: 'none' }),
      engine.workflows.configure('w', { parameters: { a: 1 } }),
    ];
    expect(await Promise.all(attempts.map(codeOf))).to.eql([
      'INVALID_INPUT',
      'INPUT_TOO_LARGE',
      'PARENT_RUN_NOT_FOUND',
      'INVALID_INPUT',
    ]);
    await failure(
      db.knex.transaction((trx) => trigger('w', {}, { trx }).then(() => Promise.reject(new Error('no')))),
    );
    await (await setUp(workflows)).workflows.configure('w', { enabled: false });
    await engine.insert('request', {});
    expect([await trigger('w'), await trigger('none'), await engine.runs.list()]).to.eql([
      { status: 'skipped', reason: 'disabled' },
      { status: 'skipped', reason: 'not-found' },
      [],
    ]);
  });

  it('starts on a record change, where bad input fails the run and not the write', async () => {
    const mapped = flow([step('a')], {
      key: 'mapped',
      inputSchema: { required: ['n'] },
      on: { object: 'request', input: () => ({}) },
    });
    const engine = await setUp([
      flow([step('a', ({ input }) => input)], { on: { object: 'request' } }),
      mapped,
    ]);
    const { id } = await engine.insert('request', {});
    await engine.runs.retry((await engine.runs.list())[0].id);
    expect(await outcomes(engine)).to.eql([
      ['succeeded', 'a'],
      ['failed', '', "mapped: The input must have required property 'n'."],
    ]);
    expect((await engine.runs.list({ name: 'w' }))[0].result).to.eql({
      object: 'request',
      event: 'insert',
      id,
    });
  });

  it('limits a chain of workflows that trigger each other', async () => {
    const engine = await setUp([
      flow([step('again', ({ engine: own }) => own.workflows.trigger('w').catch(({ code }) => code))]),
    ]);
    await engine.workflows.trigger('w');
    expect([(await outcomes(engine)).length, (await engine.runs.list())[0].result]).to.eql([
      16,
      'STACK_LIMIT_EXCEEDED',
    ]);
  });

  for (const [title, later, expected] of [
    [
      'resumes at the first unfinished node after a crash',
      () => [step('a', () => expect.fail()), step('b')],
      ['succeeded', 'a,b'],
    ],
    [
      'fails visibly where a changed definition cannot resume it',
      () => [step('new'), step('a'), step('b')],
      ['failed', 'a'],
    ],
  ]) {
    it(title, async () => {
      const hung = gate();
      const engine = await setUp([flow([step('a'), step('b', () => hung)])]);
      await engine.workflows.trigger('w');
      const dying = engine.worker({ leaseMs: 2 ** 30 }).drain();
      await until(async () => (await engine.runs.list())[0].steps.length === 1);
      await db.knex('writegate_runs').update({ due_ms: 0 });
      expect((await outcomes(await setUp([flow(later())])))[0].slice(0, 2)).to.eql(expected);
      hung.open();
      await dying;
    });
  }

  it('gives each node its own tries and its own key', async () => {
    const tries = [];
    const flaky = (key) =>
      step(
        key,
        ({ attempt, idempotencyKey }) =>
          tries.push(`${idempotencyKey.slice(-1)}${attempt}`) && attempt < 2 && expect.fail(),
        { retry: { attempts: 2, backoffMs: 0 } },
      );
    const engine = await setUp([flow([flaky('a'), flaky('b')])]);
    await engine.workflows.trigger('w');
    expect([await outcomes(engine), tries]).to.eql([[['succeeded', 'a,b']], ['a1', 'a2', 'b1', 'b2']]);
  });

  it('holds a custom instruction to its contract', async () => {
    const node = (config) => Pick.create({ key: 'p', config, branches: { left: [step('l')] } });
    const engine = await setUp([flow([node({ by: 'outcome' }), step('end')])], {
      services: { choose: (outcome) => outcome ?? expect.fail('It threw.') },
    });
    expect(await codeOf(engine.workflows.trigger('w'))).to.equal('INVALID_SCHEMA');
    engine.workflows.registerInstruction(Pick);
    for (const outcome of [
      { result: 1, branch: 'left' },
      { result: 1, terminate: 'success' },
      { result: 'x' },
      { result: 1, branch: 'up' },
      undefined,
    ])
      await engine.workflows.trigger('w', { outcome });
    expect(await outcomes(engine)).to.eql([
      ['succeeded', 'p,l,end'],
      ['succeeded', 'p'],
      ['failed', '', 'The result of p must be number.'],
      ['failed', '', 'p took the branch "up", and has: left, right.'],
      ['failed', '', 'It threw.'],
    ]);
    expect((await failure(() => engine.workflows.registerInstruction(Pick))).message).to.include(
      'is the type of another instruction',
    );
    expect((await failure(setUp([flow([node({})])], { instructions: [Pick] }))).message).to.include(
      'nodes[0].config.by: is required.',
    );
    expect((await failure(() => flow([step('a'), step('a')]))).message).to.include(
      'is the key of another node',
    );
  });
});
