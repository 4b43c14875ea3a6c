import { expect } from 'chai';
import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, Request } from '../support/objects.js';
import { codeOf, gate, refusal } from '../support/outcomes.js';

const as = (id) => ({ actor: { id } });

onEachDatabase('A context', (db) => {
  it('of engine.transaction holds for every call inside it, unless one further in names another', async () => {
    const effects = [defineEffect({ name: 'e', on: { object: 'request' }, run() {} })];
    const engine = await db.engine([Request], { effects });
    const guarded = engine.guard();
    const handedOut = gate();
    const fromOutside = handedOut.then(({ trx }) => engine.insert('request', {}, { trx }));
    await engine.transaction(
      async (trx) => {
        await trx('request').insert({});
        await engine.insert('request', {});
        await engine.insert('request', {}, { trx });
        await guarded('request').insert({});
        await guarded('request').transacting(trx).insert({});
        await trx.transaction((inner) => inner('request').insert({}));
        await engine.transaction(() => engine.insert('request', {}));
        handedOut.open({ trx });
        await fromOutside;
        await engine.withContext(as('bob'), () => trx('request').insert({}));
        await engine.insert('request', {}, as('bob'));
      },
      { ...as('ann'), skipAutomations: true },
    );
    expect([await engine.countBy('request', 'created_by'), await engine.runs.list()]).to.eql([
      [
        { value: 'ann', count: 8 },
        { value: 'bob', count: 2 },
      ],
      [],
    ]);
  });

  it('of a guard holds for the calls that name its transactions', async () => {
    const engine = await db.engine([Request]);
    await engine.guard(as('ann')).transaction(async (trx) => {
      await engine.insert('request', {}, { trx });
      await trx.transaction((inner) => engine.insert('request', {}, { trx: inner }));
      await engine.transaction(() => engine.insert('request', {}), { trx });
    });
    expect(await engine.countBy('request', 'created_by')).to.eql([{ value: 'ann', count: 3 }]);
  });

  it("of a transition gives its actor to the callbacks' calls", async () => {
    const Job = ObjectSchema.create({ name: 'job', fields: { status: Field.select(['on', 'off']) } });
    const guard = async ({ trx }) => {
      await trx('request').insert({});
      await engine.insert('request', {});
    };
    const transitions = { stop: { from: 'on', to: 'off', guard } };
    const jobs = defineLifecycle({
      name: 'jobs',
      object: Job,
      initial: 'on',
      states: ['on', 'off'],
      transitions,
    });
    const engine = await db.engine([Request, Job], { lifecycles: [jobs] });
    await engine.lifecycles.fire('jobs', (await engine.insert('job', {})).id, 'stop', as('ann'));
    expect(await engine.countBy('request', 'created_by')).to.eql([{ value: 'ann', count: 2 }]);
  });

  it('leaves its actor, and none of its exemptions, to work that outlives it', async () => {
    const effects = [defineEffect({ name: 'e', on: { object: 'request' }, run() {} })];
    const engine = await db.engine([Request], { effects });
    const ctx = { ...as('ann'), ...EXEMPT, preserveAudit: true, skipAutomations: true };
    const frames = [
      (work) => engine.withContext(ctx, work),
      (work) => engine.transaction(work, ctx),
      (work) => engine.withContext(ctx, () => void engine.withContext({}, work)),
    ];
    for (const frame of frames) {
      const resumed = gate();
      let late;
      await frame(() => {
        late = resumed.then(async () => {
          const { id } = await engine.insert('request', { status: 'draft' });
          return [
            await refusal(engine.update('request', id, { status: 'approved' })),
            await refusal(engine.guard()('request').where({ id }).update({ status: 'approved' })),
            (await engine.update('request', id, { created_by: 'forged' })).created_by,
          ];
        });
      });
      resumed.open();
      expect(await late).to.eql([['status:invalid_transition'], ['status:invalid_transition'], 'ann']);
    }
    expect(await engine.runs.list()).to.have.length(frames.length);
  });

  it('refuses a value of the wrong type, and takes null for no actor and no transaction', async () => {
    const engine = await db.engine([Request]);
    const wrong = [
      { skipStateMachine: 'no' },
      { preserveAudit: 1 },
      { skipAutomations: 'false' },
      { onWarning: true },
      { actor: 'ann' },
      { trx: db.knex },
      { expect: 'draft' },
    ];
    for (const ctx of wrong) {
      const calls = [
        () => engine.insert('request', {}, ctx),
        () => engine.guard(ctx),
        () => engine.withContext(ctx, () => {}),
      ];
      expect(await Promise.all(calls.map(codeOf))).to.eql(calls.map(() => 'INVALID_INPUT'));
    }
    await engine.insert('request', {}, { actor: null, trx: null, skipStateMachine: undefined });
    expect(await db.count('request')).to.equal(1);
  });

  it("takes none of the keys that Writegate's own layers pass", async () => {
    const engine = await db.engine([Request]);
    const internal = {
      trusted: ['amount'],
      firing: { field: 'status' },
      source: 'seed',
      cause: { runId: 'r', depth: 0 },
    };
    for (const [key, value] of Object.entries(internal)) {
      const ctx = { [key]: value };
      const calls = [
        () => engine.insert('request', {}, ctx),
        () => engine.check('request', null, {}, ctx),
        () => engine.guard(ctx),
        () => engine.transaction(() => {}, ctx),
        () => engine.withContext(ctx, () => {}),
        () => engine.imports.run('request', { rows: [{}] }, ctx),
        () => engine.imports.undo('job', ctx),
        () => engine.insert('request', {}, Object.create(ctx)),
      ];
      expect(await Promise.all(calls.map(codeOf))).to.eql(calls.map(() => 'INVALID_INPUT'));
    }
  });
});
