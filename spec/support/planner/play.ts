// Plays random steps on the planner and on its model, and compares the two.
import { expect } from 'chai';
import * as fc from 'fast-check';
import { failure } from '../outcomes.js';
import { PlannerModel } from './model.js';
import { perform } from './perform.js';
import { KEYS, StepMaker } from './steps.js';

const ROUNDS = 400;
const ROLL_BACK = new Error('The round asked for a rollback.');

/** Each runs `work` in a transaction, and gives it the `trx` that its calls need in order to join. */
const TRANSACTIONS = {
  engine: (engine, knex, work) => engine.transaction(() => work(undefined)),
  guarded: (engine, knex, work) => engine.guard().transaction(work),
  plain: (engine, knex, work) => knex.transaction(work),
};

/** These stop at the first object or record that objects, so they may name only some of the reasons. */
const STOPS_EARLY = ['delete', 'seed'];

/** The model keeps no stamps and no times. */
const UNMODELLED = ['created_at', 'created_by', 'updated_at', 'updated_by', 'status_changed_at', 'at'];

const modelled = (record) =>
  Object.fromEntries(Object.entries(record).filter(([name]) => !UNMODELLED.includes(name)));

class Play {
  model = new PlannerModel();
  /** The cases that have come up, in words. */
  seen = new Set();
  /** The steps of the present round, for a failure to show. */
  steps = [];

  constructor(
    private setting,
    draw,
  ) {
    this.maker = new StepMaker(draw, this.model);
  }

  async round() {
    this.steps = [];
    if (this.maker.oneIn(4)) await this.transaction(this.maker.oneOf(Object.keys(TRANSACTIONS)));
    else await this.step('alone', undefined);
    await this.compareStored();
    if (this.setting.triggers) await this.assertTriggersRefuse();
  }

  private async transaction(kind) {
    const { engine, knex } = this.setting;
    const commits = !this.maker.oneIn(4);
    const rollBackModel = this.model.savepoint();
    const work = async (trx) => {
      for (let left = this.maker.oneOf([2, 3, 4, 5]); left > 0; left--)
        await this.step('in a transaction', trx);
      if (!commits) throw ROLL_BACK;
    };
    this.steps.push({ transaction: kind, commits });
    await TRANSACTIONS[kind](engine, knex, work).catch((error) => {
      if (error !== ROLL_BACK) throw error;
      rollBackModel();
    });
    this.seen.add(`${kind} transaction ${commits ? 'committed' : 'rolled back'}`);
  }

  private async step(place, trx) {
    const step = this.maker.next();
    this.steps.push(step);
    // Seed memory tells a record from a later one with the same key by the time at which it was created.
    this.setting.clock.advance(1000);
    const tasksBefore = this.model.rows('task');
    const expected = this.model.apply(step);
    const actual = await perform(this.setting.engine, step, trx);
    if (STOPS_EARLY.includes(step.kind) && expected.reasons && actual.reasons?.length > 0)
      expect(expected.reasons).to.include.members(actual.reasons);
    else expect(actual).to.eql(expected);
    this.note(step, place, actual, tasksBefore);
  }

  private note({ kind, object, through }, place, { result, reasons }, tasksBefore) {
    const verdict = reasons ? 'refused' : 'accepted';
    this.seen.add(`${kind} ${verdict}`).add(`${through} ${place} ${verdict}`);
    for (const reason of reasons ?? []) this.seen.add(reason).add(`${kind} ${reason}`);
    if (result?.replayed) this.seen.add('fire replayed');
    if (result?.skipped > 0) this.seen.add('seed skipped');
    if (kind !== 'delete' || object === 'task') return;
    for (const task of tasksBefore) {
      const now = this.model.row('task', task.id);
      if (!now) this.seen.add('delete cascaded');
      else if (now.team !== task.team) this.seen.add('delete set null');
    }
  }

  private async compareStored() {
    const { engine } = this.setting;
    for (const [object, keys] of Object.entries(KEYS)) {
      expect((await engine.list(object)).map(modelled)).to.eql(this.model.rows(object));
      for (const id of keys) {
        const history = await engine.history(object, id);
        expect(history.map(modelled), `the history of ${id}`).to.eql(this.model.history(object, id));
      }
    }
  }

  /** An exempt write is let past the triggers, and that must end with the write. */
  private async assertTriggersRefuse() {
    const object = this.steps.at(-1).object ?? 'project';
    const error = await failure(this.setting.knex(object).insert({ id: 'outside', status: 'unknown' }));
    expect(error.message).to.include('writegate: ');
  }
}

/**
 * Gives the cases that came up. `setting` is `{ engine, knex, clock, triggers }`: a synced engine of the planner,
 * the unguarded knex and the fake clock that it was given, and whether it was synced with triggers.
 */
export async function playPlanner(setting, seed) {
  let play;
  const property = fc.property(fc.gen(), async (draw) => {
    play = new Play(setting, draw);
    for (let round = 0; round < ROUNDS; round++) await play.round();
  });
  try {
    await fc.assert(property, { seed, numRuns: 1, plugins: [fc.unbiased()], endOnFailure: true });
  } catch ({ cause }) {
    cause.message += `\nThe round was:\n${play.steps.map((step) => JSON.stringify(step)).join('\n')}`;
    throw cause;
  }
  return [...play.seen];
}
