import { expect } from 'chai';
import { buildEngine } from '../../lib/engine.js';
import { SHORT_PATHS } from '../../lib/pipeline/choose-way.js';
import { onEachDatabase } from '../support/databases.js';
import { fakeClock } from '../support/outcomes.js';
import { PLANNER } from '../support/planner/definitions.js';
import { playPlanner } from '../support/planner/play.js';

const bothWays = (...cases) => cases.flatMap((name) => [`${name} accepted`, `${name} refused`]);

/** A play that met none of some case would agree with the model about it for no reason. */
const CASES = [
  ...bothWays('insert', 'update', 'upsert', 'increment', 'delete', 'seed', 'fire'),
  ...bothWays('engine alone', 'engine in a transaction', 'guard alone', 'guard in a transaction'),
  ...['engine', 'guarded', 'plain'].flatMap((kind) => [
    `${kind} transaction committed`,
    `${kind} transaction rolled back`,
  ]),
  'status:invalid_initial_state',
  'status:invalid_transition',
  'status:transition_required',
  'update _record:rule_violation',
  'update spent:rule_violation',
  'team:reference_not_found',
  'delete DELETE_RESTRICTED',
  'delete _record:rule_violation',
  'delete cascaded',
  'delete set null',
  'seed skipped',
  'fire replayed',
  'fire REQUEST_REUSED',
  'fire CONFLICT',
  'fire INVALID_STATE',
  'fire GUARD_REJECTED',
  'fire spent:rule_violation',
];

onEachDatabase('Random writes, deletes, seeds and transitions on related objects', (db) => {
  async function play({ triggers, seed, shortPaths = SHORT_PATHS }) {
    const clock = fakeClock();
    const engine = buildEngine({ knex: db.knex, ...PLANNER, clock }, shortPaths);
    await engine.sync({ triggers });
    const seen = await playPlanner({ engine, knex: db.knex, clock, triggers }, seed);
    expect(CASES.filter((name) => !seen.includes(name))).to.eql([]);
  }

  it('agree with the model', () => play({ triggers: false, seed: 3 }));

  it('agree with the model, with triggers on', () => play({ triggers: true, seed: 2 }));

  it('agree with the model, with the short paths off', () =>
    play({ triggers: false, seed: 3, shortPaths: [] }));
});
