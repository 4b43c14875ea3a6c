import { expect } from 'chai';
import * as writegate from 'writegate';
import { DAY, defineApplication } from '../../fixtures/format-1/definitions.js';
import { onEachDatabase } from '../support/databases.js';
import { loadFrozen } from '../support/frozen.js';
import { fakeClock } from '../support/outcomes.js';

const { definitions } = defineApplication(writegate);
const [notify, charge] = definitions.effects;
const [billing] = definitions.lifecycles;
const [review, digest] = definitions.workflows;
const { settle, pay, ...otherTransitions } = billing.transitions;

// fixtures/format-1/populate.js shows the work that the frozen database holds.
onEachDatabase('A plan, on unfinished work,', (db) => {
  async function findOrphans(changes) {
    const { harm } = await writegate.createEngine({ knex: db.knex, ...definitions, ...changes }).plan();
    return harm
      .filter(({ code }) => code.startsWith('orphaned_'))
      .map(({ code, count, message }) => [code, count, message.split(/[,.] /)[0]]);
  }

  it('finds none in an empty database', async () => {
    expect(await findOrphans()).to.eql([]);
  });

  it('counts the blocked transitions of a timer that is gone', async () => {
    const clock = fakeClock();
    const lapse = { ...billing.transitions.lapse, guard: () => 'Not yet.' };
    const lifecycles = [{ ...billing, transitions: { ...billing.transitions, lapse } }];
    const engine = await db.engine(definitions.objects, { ...definitions, lifecycles, clock });
    for (const id of ['a', 'b']) {
      await engine.lifecycles.create('billing', { id });
      await engine.lifecycles.fire('billing', id, 'send');
    }
    clock.advance(31 * DAY);
    await engine.worker().drain();
    expect([await findOrphans(), await findOrphans({ lifecycles: [{ ...billing, triggers: {} }] })]).to.eql([
      [],
      [['orphaned_transitions', 2, 'The timer invoice.status late is gone']],
    ]);
  });

  describe("in the first release's tables,", () => {
    beforeEach(() => loadFrozen(db, 1));

    it('finds none while every definition is there', async () => {
      expect(await findOrphans()).to.eql([]);
    });

    it('counts the runs and transitions of effects and workflows that are gone', async () => {
      const transitions = { ...billing.transitions, pay: { ...pay, effects: [] } };
      expect(
        await findOrphans({ effects: [], workflows: [], lifecycles: [{ ...billing, transitions }] }),
      ).to.eql([
        ['orphaned_runs', 1, 'The effect charge is gone'],
        ['orphaned_runs', 2, 'The effect notify is gone'],
        ['orphaned_runs', 2, 'The workflow review is gone'],
        ['orphaned_transitions', 1, 'The effect charge is gone'],
      ]);
    });

    it('counts only the runs that a new version of a workflow would fail', async () => {
      const [assess, report] = review.nodes;
      const withReview = (changes) => findOrphans({ workflows: [{ ...review, ...changes }, digest] });
      expect([
        await withReview({ nodes: [assess] }),
        await withReview({ nodes: [report] }),
        await withReview({ inputSchema: { type: 'object', required: ['price'] } }),
      ]).to.eql([
        [],
        [['orphaned_runs', 1, 'The workflow review would fail 1 unfinished run of an earlier version']],
        [['orphaned_runs', 1, 'The workflow review would fail 1 unfinished run of an earlier version']],
      ]);
    });

    it('counts what is to follow an effect, if its transition or its lifecycle has been renamed', async () => {
      const collecting = { ...charge, onSuccess: 'collect' };
      const transitions = { ...otherTransitions, pay: { ...pay, effects: [collecting] }, collect: settle };
      const lost = (count, runs) => [
        [
          'orphaned_transitions',
          count,
          `The transition settle of invoice is to follow ${runs} of the effect charge`,
        ],
      ];
      expect([
        await findOrphans({ effects: [notify, collecting], lifecycles: [{ ...billing, transitions }] }),
        await findOrphans({ lifecycles: [{ ...billing, name: 'invoicing' }] }),
      ]).to.eql([lost(1, '1 run'), lost(2, '2 runs')]);
    });
  });
});
