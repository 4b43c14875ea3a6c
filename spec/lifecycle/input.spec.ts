import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { allowUsers, createHandler } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { clientOf, outcome } from '../support/notes-api.js';
import { codeOf, failure, pathOf, pick, refusal } from '../support/outcomes.js';

const Person = ObjectSchema.create({ name: 'person', fields: { name: Field.text() } });
const Claim = ObjectSchema.create({
  name: 'claim',
  fields: { status: Field.text(), note: Field.text(), days: Field.number(), until: Field.date() },
  validations: [
    { type: 'script', name: 'short', condition: 'coalesce(record.days, 0) > 30' },
    { type: 'script', name: 'long', severity: 'warning', condition: 'coalesce(record.days, 0) > 10' },
  ],
});

const INPUT = {
  reason: Field.text({ required: true, maxLength: 10 }),
  days: Field.number({ defaultValue: 7 }),
  until: Field.date(),
  id: Field.lookup('person'),
};

const claims = (hold, rest) =>
  defineLifecycle({
    name: 'claims',
    object: Claim,
    initial: 'open',
    states: ['open', 'held'],
    transitions: {
      hold: {
        from: 'open',
        to: 'held',
        description: 'Puts it aside.',
        input: INPUT,
        accept: ['days', 'note', 'until'],
        ...hold,
      },
      resume: { from: 'held', to: 'open' },
    },
    ...rest,
  });

describe("A transition's input", () => {
  it('is refused at load where it could not work', async () => {
    const triggers = { late: { transition: 'hold', when: ['open'], after: () => 1 } };
    const definitions = [
      [{ input: { a: Field.text({ unique: true }) } }],
      [{ input: { a: Field.formula({ expression: '1' }) } }],
      [{ input: { a: Field.select([]) } }],
      [{ input: { a: 'text' } }],
      [{}, { triggers }],
    ];
    const paths = [];
    for (const args of definitions) paths.push((await failure(() => claims(...args))).problems[0].path);
    expect(paths).to.eql([
      'transitions.hold.input.a.unique',
      'transitions.hold.input.a.type',
      'transitions.hold.input.a.options',
      'transitions.hold.input.a',
      'triggers.late.transition',
    ]);
  });
});

onEachDatabase("A transition's input", (db) => {
  async function setUp(hold, options) {
    const engine = await db.engine([Person], { lifecycles: [claims(hold)], ...options });
    const { id } = await engine.insert('claim', {});
    return {
      engine,
      id,
      hold: (input, more) => engine.lifecycles.fire('claims', id, 'hold', { input, ...more }),
    };
  }

  it('is checked field by field, before any callback', async () => {
    const { hold } = await setUp({ guard: () => expect.fail('The guard was asked.') });
    const problemsOf = async (input) => {
      const { code, details } = await failure(hold(input));
      return [code, ...details.fields.map(({ field, code }) => `${field}:${code}`)];
    };
    expect(await problemsOf({ days: 'many', resaon: 'a' })).to.have.members([
      'INVALID_INPUT',
      'days:invalid_number',
      'reason:required',
      'resaon:unknown_field',
    ]);
    expect(await problemsOf({ reason: 'a', id: 'nobody' })).to.eql([
      'INVALID_INPUT',
      'id:reference_not_found',
    ]);
  });

  it('reaches callbacks and the record with its defaults, and replays as it was given', async () => {
    const seen = [];
    const { engine, hold } = await setUp({ validate: ({ input }) => void seen.push(input) });
    const { id } = await engine.insert('person', {});
    const input = { reason: 'Ill', note: 'a', id, until: new Date('2030-01-02T00:00:00Z') };
    const { record } = await hold(input, { requestId: 'r' });
    expect(seen).to.eql([{ ...input, until: '2030-01-02', days: 7 }]);
    expect(pick(record, 'days', 'note', 'until')).to.eql({ days: 7, note: 'a', until: '2030-01-02' });
    expect((await hold(input, { requestId: 'r' })).replayed).to.equal(true);
  });

  it("may be an effect's result that holds more", async () => {
    const on = { object: 'claim', events: ['insert'] };
    const effects = [
      defineEffect({ name: 'e', on, onSuccess: 'hold', run: () => ({ reason: 'Auto', more: 1 }) }),
    ];
    const { engine, id } = await setUp({}, { effects });
    await engine.worker().drain();
    expect(await pathOf(engine, 'claim', id)).to.eql(['>open', 'open>held']);
  });

  it('is served with its description', async () => {
    const { engine, id } = await setUp();
    const [outline] = engine.lifecycles.list();
    const { available } = await engine.lifecycles.view('claims', id);
    for (const served of [outline.transitions[0], available[0]]) {
      expect(pick(served, 'description', 'input')).to.eql({ description: 'Puts it aside.', input: INPUT });
    }
  });

  describe('in a dry run', () => {
    const actor = { id: 'ann' };

    it('gives the verdict and the warnings, and leaves nothing behind, not even from a callback', async () => {
      const set = async ({ trx }) => void (await trx('person').insert({ name: 'Made' }));
      const effects = [defineEffect({ name: 'e', run() {} })];
      for (const more of [{ effects }, { effects, set }]) {
        const { engine, id, hold } = await setUp(more);
        const before = await engine.lifecycles.view('claims', id);
        const warnings = [];
        const onWarning = ({ rule }) => warnings.push(rule);
        const { record, version } = await hold(
          { reason: 'a', days: 20 },
          { dryRun: true, requestId: 'r', onWarning },
        );
        expect([record.status, version, warnings, db.logged]).to.eql(['held', 2, ['long'], []]);
        expect(await refusal(hold({ reason: 'a', days: 40 }, { dryRun: true }))).to.eql([
          '_record:rule_violation',
        ]);
        expect(await codeOf(hold({}, { dryRun: true }))).to.equal('INVALID_INPUT');
        expect([await engine.lifecycles.view('claims', id), await db.count('person')]).to.eql([before, 0]);
      }
    });

    if (db.dialect === 'postgres') {
      it('is refused by a constraint that waits for the commit, as the fire is', async () => {
        const { engine, id, hold } = await setUp({ guard: () => true });
        await db.knex.raw('alter table claim add unique (note) deferrable initially deferred');
        await engine.insert('claim', { note: 'taken' });
        const input = { reason: 'a', note: 'taken' };
        const send = clientOf(engine);
        const fire = (dryRun) =>
          send('POST', `/lifecycle/claims/${id}/fire`, { transition: 'hold', input, dryRun });
        expect([await fire(true), await fire(false)].map(outcome)).to.eql(
          Array(2).fill('409 UNIQUE_VIOLATION'),
        );

        await engine.transaction(async () => {
          const { id: twin } = await engine.insert('claim', { note: 'taken' });
          expect((await hold({ reason: 'a' }, { dryRun: true })).record.status).to.equal('held');
          await engine.delete('claim', twin);
        });
      });
    }

    it("leaves its caller's transaction as it was", async () => {
      const { engine, id, hold } = await setUp();
      await engine.transaction(async () => {
        await engine.update('claim', id, { note: 'kept' });
        await hold({ reason: 'a' }, { dryRun: true });
      });
      expect(pick(await engine.get('claim', id), 'status', 'note')).to.eql({ status: 'open', note: 'kept' });
    });

    it('answers over HTTP with the record as it would be, if the actor may read that', async () => {
      const { engine, id } = await setUp();
      const answers = [];
      for (const mayRead of [true, false]) {
        const authorize = (asked) =>
          allowUsers(asked) && (asked.action !== 'read' || mayRead || asked.record.status === 'held');
        const handler = createHandler(engine, { authenticate: () => actor, authorize });
        const body = JSON.stringify({ transition: 'hold', input: { reason: 'a' }, dryRun: true });
        const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
        const { data } = await (
          await handler(new Request(`http://localhost/api/v1/lifecycle/claims/${id}/fire`, init))
        ).json();
        answers.push([data.dryRun, data.version, data.state, data.record?.days]);
      }
      expect(answers).to.eql([
        [true, 2, 'held', 7],
        [true, 2, undefined, undefined],
      ]);
      expect(await pathOf(engine, 'claim', id)).to.eql(['>open']);
    });
  });
});
