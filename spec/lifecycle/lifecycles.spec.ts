import { expect } from 'chai';
import knex from 'knex';
import {
  createEngine,
  defineEffect,
  defineLifecycle,
  Field,
  legalNextStates,
  ObjectSchema,
  SYSTEM_ACTOR,
} from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { codeOf, failure, fakeClock, pick, range, refusal } from '../support/outcomes.js';

const Doc = ObjectSchema.create({
  name: 'doc',
  fields: {
    status: Field.select(['draft', 'review', 'live', 'stale']),
    note: Field.text(),
    by: Field.text({ readonly: true }),
  },
  validations: [
    { type: 'script', name: 'r', condition: 'record.status == "live" && record.note == "blocked"' },
  ],
});

const docs = ({ transitions, ...rest } = {}) =>
  defineLifecycle({
    name: 'docs',
    object: Doc,
    initial: 'draft',
    states: ['draft', 'review', { name: 'live', final: true }, 'stale'],
    transitions: {
      submit: { from: 'draft', to: 'review' },
      withdraw: { from: 'review', to: 'draft' },
      comment: { from: 'review', to: 'review' },
      publish: { from: 'review', to: 'live' },
      lapse: { from: 'review', to: 'stale', manual: false },
      ...transitions,
    },
    ...rest,
  });
const user = { id: 'u1' };

describe('A lifecycle', () => {
  const load = (change, objects = []) =>
    createEngine({ knex: knex({ client: 'pg' }), objects, lifecycles: [docs(change)] });
  for (const [change, message] of [
    [{ initial: 'drafts' }, 'initial: "drafts" is not a state. Did you mean "draft"?'],
    [{ transitions: { lapse: { from: 'review', to: 'draft' } } }, '"stale" cannot be reached'],
    [{ transitions: { revive: { from: 'live', to: 'draft' } } }, '"live" is final'],
    [{ transitions: { split: { from: 'draft', to: ['live', 'stale'] } } }, 'route: is required'],
    [{ transitions: { edit: { from: 'draft', to: 'draft', accept: ['nots'] } } }, 'Did you mean "note"?'],
    [
      { triggers: { t: { transition: 'lapse', when: ['draft'], after: () => 1 } } },
      'lapse does not start from "draft"',
    ],
    [
      { triggers: { t: { transition: 'lapse', when: ['review'], after: ({ days }) => days } } },
      'must give milliseconds',
    ],
    [{ onEnter: { review: ['none'] } }, '"none" is not a registered effect'],
    [{ onEnter: { review: [{ name: 'e', run() {}, onSuccess: 'pubilsh' }] } }, 'Did you mean "publish"?'],
    [{ field: 'state' }, 'is not a select or text field'],
  ]) {
    it(`does not load with: ${message}`, async () =>
      expect((await failure(() => load(change))).message).to.include(message));
  }

  it('gives its object a strict flat table', () => {
    const [object] = load().objects;
    expect([legalNextStates(object, 'status', 'review'), object.validations[0].strict]).to.eql([
      ['draft', 'live', 'stale'],
      true,
    ]);
  });
});

onEachDatabase('A lifecycle', (db) => {
  async function setUp(change, options) {
    const clock = fakeClock();
    const engine = await db.engine([], { lifecycles: [docs(change)], clock, ...options });
    const { id } = (await engine.lifecycles.create('docs', {}, { actor: user })).record;
    const fire = (transition, more) =>
      engine.lifecycles.fire('docs', id, transition, { actor: user, ...more });
    return {
      engine,
      clock,
      id,
      fire,
      view: () => engine.lifecycles.view('docs', id, user),
      drain: () => engine.worker().drain(),
    };
  }

  it('saves accepted and computed fields, and keeps the rest of the input in history', async () => {
    const submit = {
      from: 'draft',
      to: ['review', 'live'],
      accept: ['note'],
      route: ({ input }) => input.to,
      set: async ({ actor }) => ({ by: actor.id }),
    };
    const { fire, view } = await setUp({ transitions: { submit } }, { triggers: true });
    expect(await codeOf(fire('submit', { input: { to: 'stale' } }))).to.equal('INVALID_ROUTE');
    expect(await refusal(fire('submit', { input: { to: 'live', note: 'blocked' } }))).to.eql([
      '_record:rule_violation',
    ]);
    const input = { to: 'review', note: 'n', by: 'forged' };
    const { record, version, replayed } = await fire('submit', { input });
    expect([pick(record, 'status', 'note', 'by'), version, replayed]).to.eql([
      { status: 'review', note: 'n', by: 'u1' },
      2,
      false,
    ]);
    const common = { field: 'status', actorId: 'u1', at: '2030-01-15T12:00:00.000Z' };
    expect((await view()).history.transitions).to.eql([
      { ...common, from: null, to: 'draft', source: 'write', transition: '$create', version: 1 },
      {
        ...common,
        from: 'draft',
        to: 'review',
        source: 'transition',
        transition: 'submit',
        input,
        version: 2,
      },
    ]);
  });

  it('checks in its order', async () => {
    const submit = {
      from: 'draft',
      to: 'review',
      validate: ({ input }) => input.ok || { field: 'ok', message: 'Say ok.' },
      guard: () => ['No.'],
    };
    const { engine, fire } = await setUp({ transitions: { submit } });
    const stale = { expect: { version: 9 } };
    const attempts = {
      NOT_MANUAL: () => engine.lifecycles.fire('docs', 'none', 'lapse', { actor: user }),
      RECORD_NOT_FOUND: () => engine.lifecycles.fire('docs', 'none', 'nope', stale),
      CONFLICT: () => fire('nope', stale),
      UNKNOWN_TRANSITION: () => fire('constructor'),
      INVALID_STATE: () => fire('lapse', { actor: SYSTEM_ACTOR }),
      INVALID_INPUT: () => fire('submit'),
      GUARD_REJECTED: () => fire('submit', { input: { ok: true } }),
    };
    for (const [code, attempt] of Object.entries(attempts)) expect(await codeOf(attempt)).to.equal(code);
    expect(await codeOf(fire('lapse', { actor: SYSTEM_ACTOR, manual: true }))).to.equal('NOT_MANUAL');
  });

  it('tells of an unexpected version as of any unexpected value, and counts a row with none as 0', async () => {
    const { id, fire } = await setUp();
    const conflict = async (expected) => (await failure(fire('submit', { expect: expected }))).details;
    expect([await conflict({ version: 2 }), await conflict({ version: 1, values: { note: 'n' } })]).to.eql([
      { object: 'doc', id, field: 'status_version', expected: 2, actual: 1 },
      { object: 'doc', id, field: 'note', expected: 'n', actual: null },
    ]);
    await db.knex('doc').update({ status_version: null });
    expect((await fire('submit', { expect: { version: 0 } })).version).to.equal(1);
  });

  it('replays a request, even one that arrives twice at once, and refuses its id for another', async () => {
    const { fire, view } = await setUp();
    const request = { requestId: 'r1', input: { a: 1, b: 2 }, expect: { version: 1 } };
    expect(
      (await Promise.all([fire('submit', request), fire('submit', { ...request, input: { b: 2, a: 1 } })]))
        .map(({ replayed }) => replayed)
        .sort(),
    ).to.eql([false, true]);
    for (const attempt of [
      () => fire('withdraw', request),
      () => fire('submit', { ...request, input: {} }),
      () => fire('submit', { ...request, actor: { id: 'u2' } }),
    ]) {
      expect(await codeOf(attempt)).to.equal('REQUEST_REUSED');
    }
    expect((await view()).version).to.equal(2);
  });

  it('keeps its request ids apart from those of another lifecycle of the object', async () => {
    const states = ['open', 'cancelled'];
    const Order = { name: 'orders', fields: { pay: Field.select(states), ship: Field.select(states) } };
    const cancel = { from: 'open', to: 'cancelled' };
    const lifecycles = ['pay', 'ship'].map((field) =>
      defineLifecycle({
        name: field,
        object: Order,
        field,
        initial: 'open',
        states,
        transitions: { cancel },
      }),
    );
    const engine = await db.engine([Order], { lifecycles });
    const { id } = await engine.insert('orders', {});
    const outcomes = [];
    for (const name of ['pay', 'ship', 'pay', 'ship']) {
      const { record, replayed } = await engine.lifecycles.fire(name, id, 'cancel', { requestId: 'r1' });
      outcomes.push([record.pay, record.ship, replayed]);
    }
    expect(outcomes).to.eql([
      ['cancelled', 'open', false],
      ['cancelled', 'cancelled', false],
      ['cancelled', 'cancelled', true],
      ['cancelled', 'cancelled', true],
    ]);
  });

  it('lets one of two racing transitions win, in a transaction too', async () => {
    const { engine } = await setUp();
    for (const [i, { id }] of (
      await engine.insertMany(
        'doc',
        range(60).map(() => ({ status: 'review' })),
        EXEMPT,
      )
    ).entries()) {
      const race = () =>
        Promise.allSettled(['withdraw', 'publish'].map((name) => engine.lifecycles.fire('docs', id, name)));
      expect(
        (await (i % 2 ? race() : engine.transaction(race))).map(({ reason }) => reason?.code ?? 'ok').sort(),
      ).to.eql(['INVALID_STATE', 'ok']);
    }
  });

  it('refuses a plain move through any door, and takes a plain insert as a create', async () => {
    const { engine, id } = await setUp({
      create: { validate: ({ record }) => record.note !== 'bad' || 'Bad note.' },
    });
    for (const status of ['review', null, db.knex.raw("'review'")])
      expect(await refusal(engine.guard()('doc').update({ status }))).to.eql(['status:transition_required']);
    expect(await refusal(engine.insert('doc', { status: 'review' }))).to.eql([
      'status:invalid_initial_state',
    ]);
    expect(await refusal(engine.guard()('doc').insert({ note: 'bad' }))).to.eql(['_record:rule_violation']);
    expect([
      (await engine.check('doc', null, { note: 'bad' })).ok,
      (await engine.check('doc', null, {})).ok,
      await db.count('doc'),
    ]).to.eql([false, true, 1]);
    expect(
      (
        await engine.update(
          'doc',
          id,
          { note: 'n', status: 'draft', status_version: 7 },
          { actor: SYSTEM_ACTOR },
        )
      ).status_version,
    ).to.equal(2);
    expect((await engine.update('doc', id, { status: 'live' }, EXEMPT)).status_version).to.equal(3);
    expect((await engine.insert('doc', { note: 'bad' }, EXEMPT)).status).to.equal('draft');
  });

  it("joins a callback's calls to the write's transaction", async () => {
    const services = {};
    const set = async ({ services: { engine }, trx, record }) => {
      await engine.insert('doc', { note: 'by engine' });
      await engine
        .guard()('doc')
        .where({ id: record.id })
        .update({ note: record.note ?? 'blocked' });
      expect(await trx('doc')).to.have.length(2);
    };
    const { engine, fire, id } = await setUp(
      { transitions: { publish: { from: 'review', to: 'live', set } } },
      { services },
    );
    services.engine = engine;
    await fire('submit');
    expect([await refusal(fire('publish')), await db.count('doc')]).to.eql([['_record:rule_violation'], 1]);
    await engine.update('doc', id, { note: 'fine' });
    await fire('publish');
    expect(await db.count('doc')).to.equal(2);
  });

  it('shows the manual transitions from a state, with what blocks them', async () => {
    const { engine, id, fire, view } = await setUp({
      transitions: {
        withdraw: {
          from: 'review',
          to: 'draft',
          title: 'Take back',
          guard: ({ actor }) => actor.id === 'owner',
        },
        comment: { from: 'review', to: 'review' },
        flag: { from: 'review', to: 'review', guard: ({ input }) => input.reason.length > 0 },
      },
    });
    await fire('submit');
    await engine.update('doc', id, { note: 'blocked' });
    expect(
      (await view()).available.map(({ title, to, allowed, blockers }) => [
        title,
        to,
        allowed,
        blockers[0]?.code,
      ]),
    ).to.eql([
      ['Take back', 'draft', false, 'guard_rejected'],
      ['comment', 'review', true, undefined],
      ['publish', 'live', false, 'rule_violation'],
      ['flag', 'review', false, 'guard_failed'],
    ]);
  });

  describe('with a timer', () => {
    const timed = (transition) => ({
      parameters: { wait: 1000 },
      triggers: { t: { transition, when: ['review'], after: ({ wait }) => wait } },
    });

    it('fires after the wait, which starts again on a return and not on a comment', async () => {
      const { clock, fire, view, drain } = await setUp(timed('lapse'));
      const states = [];
      for (const [ms, ...moves] of [
        [0, 'submit'],
        [900, 'withdraw', 'submit'],
        [900, 'comment'],
        [99],
        [1],
      ]) {
        clock.advance(ms);
        for (const move of moves) await fire(move);
        await drain();
        states.push((await view()).state);
      }
      expect([states, (await view()).history.transitions.at(-1).actorId]).to.eql([
        ['review', 'review', 'review', 'review', 'stale'],
        'system',
      ]);
    });

    it('is not starved by refused records, and expires no historical one until it is armed', async () => {
      const { engine, clock, drain } = await setUp(timed('publish'));
      await engine.insertMany(
        'doc',
        range(210).map(() => ({ status: 'review', note: 'blocked' })),
        EXEMPT,
      );
      clock.advance(1);
      await engine.insert('doc', { status: 'review' }, EXEMPT);
      await engine.imports.run('doc', { rows: [{ status: 'review' }], treatAsHistorical: true });
      await engine.seed([
        { object: 'doc', externalId: 'note', records: [{ note: 'seeded', status: 'review' }] },
      ]);
      const live = async () => {
        clock.advance(1000);
        await drain();
        return (await engine.list('doc', { where: { status: 'live' } })).length;
      };
      expect([
        await live(),
        await engine.lifecycles.countUnarmed('docs'),
        await engine.lifecycles.armTimers('docs'),
        await live(),
      ]).to.eql([1, 2, 2, 3]);
    });

    if (db.dialect !== 'sqlite') {
      it('passes over a record that another transaction holds', async () => {
        const { engine, clock, drain } = await setUp(timed('lapse'));
        const [held] = await engine.insertMany('doc', [{ status: 'review' }, { status: 'review' }], EXEMPT);
        clock.advance(1000);
        await db.knex.transaction((trx) => trx('doc').where({ id: held.id }).forUpdate().then(drain));
        expect(await engine.list('doc', { where: { status: 'stale' } })).to.have.length(1);
      });
    }

    it('keeps its wait through an import that is undone', async () => {
      const { engine, clock, id, fire } = await setUp(timed('lapse'));
      const { record } = await fire('submit');
      clock.advance(5);
      const { jobId } = await engine.imports.run('doc', {
        rows: [{ id, status: 'live' }],
        writeMode: 'update',
        matchFields: ['id'],
        treatAsHistorical: true,
      });
      await engine.imports.undo(jobId);
      expect(await engine.get('doc', id)).to.eql({ ...record, status_version: 4 });
    });
  });

  describe('with a continuation', () => {
    async function withEffect(run, rest) {
      const calls = [];
      const effect = defineEffect({
        name: 'e',
        onSuccess: 'publish',
        onFailure: 'lapse',
        retry: { attempts: 1 },
        run: (context) => (calls.push(context.input), run(context)),
        ...rest,
      });
      const all = await setUp({ onEnter: { review: [effect] } });
      return { ...all, calls, runs: async () => (await all.view()).history.effectRuns };
    }

    it('keeps a blocked one pending, without repeating the call', async () => {
      const { engine, clock, id, fire, view, drain, calls, runs } = await withEffect(() => ({ score: 1 }));
      await engine.update('doc', id, { note: 'blocked' });
      await fire('submit', { input: { a: 1 } });
      expect(await codeOf(fire('publish'))).to.equal('NOT_MANUAL');
      await drain();
      const [run] = await runs();
      clock.advance(1);
      expect([
        run.continuation.state,
        await codeOf(engine.runs.continue(run.id)),
        await engine.runs.prune({ olderThan: 0 }),
      ]).to.eql(['pending', 'VALIDATION_FAILED', 0]);
      await engine.update('doc', id, { note: null });
      await drain();
      expect((await view()).state).to.equal('review');
      clock.advance(2000);
      await drain();
      expect([
        (await view()).history.transitions.at(-1).input,
        calls,
        (await engine.runs.continue(run.id)).continuation.state,
      ]).to.eql([{ score: 1 }, [{ a: 1 }], 'applied']);
    });

    it('supersedes it once the record has left and come back, and not for a comment', async () => {
      const { engine, fire, runs } = await withEffect(() => {});
      for (const move of ['submit', 'withdraw', 'submit', 'comment']) await fire(move);
      await engine.worker({ concurrency: 1 }).drain();
      expect((await runs()).map(({ continuation }) => continuation.state)).to.eql(['superseded', 'applied']);
    });

    it('does not apply it to a new record that has the same id', async () => {
      const { engine, id, fire, drain, view, runs } = await withEffect(({ input }) => input);
      await fire('submit', { input: { of: 'old' } });
      await engine.delete('doc', id);
      await engine.insert('doc', { id });
      expect(await runs()).to.eql([]);
      await fire('submit', { input: { of: 'new' } });
      await drain();
      expect((await view()).history.transitions.at(-1).input).to.eql({ of: 'new' });
    });

    it('takes any result that can be stored, and fails visibly with one that cannot', async () => {
      const results = [{ text: 'x'.repeat(2e6) }, { text: `\0\ud800${'x'.repeat(70_000)}` }];
      const { engine, fire, drain, view, runs } = await withEffect(() => results.shift());
      await fire('submit');
      await drain();
      const [run] = await runs();
      expect([run.status, run.error, (await view()).state]).to.eql([
        'failed',
        'It ran, and its result cannot be stored: it is over 1 MB.',
        'review',
      ]);
      await engine.runs.retry(run.id);
      await drain();
      expect((await view()).state).to.equal('live');
    });

    it('fires onFailure when crashes use up the attempts, after which a retry must be forced', async () => {
      const { engine, fire, view, drain, calls } = await withEffect(() => {});
      await fire('submit');
      await db.knex('writegate_runs').update({ status: 'running', attempt: 1, lease: 'dead', due_ms: 0 });
      await drain();
      const { state, history } = await view();
      expect([state, calls, history.transitions.at(-1).input]).to.eql([
        'stale',
        [],
        { error: 'Its worker stopped, or lost its lease.' },
      ]);
      expect(await codeOf(engine.runs.retry(history.effectRuns[0].id))).to.equal('RUN_SETTLED');
      expect((await engine.runs.retry(history.effectRuns[0].id, { force: true })).status).to.equal('queued');
    });
  });
});
