import { expect } from 'chai';
import { defineLifecycle } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { addTickets, briefly, MOVES, ticket, unsynced } from './support.js';

const TEXT = { type: 'text' };
const STRICT = { strict: true };
const STATES = ['open', 'review', 'review', 'closed'];
const select = (...options) => ({ type: 'select', options });
const RETIRED_REVIEW = select('open', { value: 'review', retired: true }, 'closed');

onEachDatabase("A plan's machines", (db) => {
  /** Syncs `before`, and gives a function that plans another version of the ticket. */
  async function startFrom(before, states = STATES) {
    await db.engine([ticket(before)]);
    await addTickets(db, states);
    return (after) => unsynced(db, [ticket(after)]).plan();
  }
  const findingsOf = ({ harm, warnings }) => ({ harm: briefly(harm), warnings: briefly(warnings) });
  const NOTHING = { harm: [], warnings: [] };

  it('has nothing to say of the definitions that were last synced', async () => {
    const plan = await startFrom();
    expect(await plan()).to.eql({
      statements: [],
      objects: [{ object: 'ticket', baseline: 'last sync', rows: 4, machines: [], problems: [] }],
      ...NOTHING,
    });
  });

  it('counts the rows of each state and move that has come or gone, and draws them', async () => {
    const plan = await startFrom();
    const { objects, harm } = await plan({
      moves: { open: ['in check', 'closed'], 'in check': ['closed'], closed: [] },
    });
    expect(objects[0].machines).to.eql([
      {
        field: 'status',
        states: [
          { state: 'in check', change: 'added', rows: 0 },
          { state: 'review', change: 'removed', rows: 2 },
        ],
        moves: [
          { from: 'open', to: 'in check', change: 'added', rows: 1 },
          { from: 'in check', to: 'closed', change: 'added', rows: 0 },
          { from: 'open', to: 'review', change: 'removed', rows: 1 },
          { from: 'review', to: 'closed', change: 'removed', rows: 2 },
        ],
        diagram: [
          'stateDiagram-v2',
          'state "in check (added)" as s1',
          'state "review (removed, 2 rows)" as review',
          'open --> closed',
          'open --> s1 : added',
          's1 --> closed : added',
          'open --> review : removed',
          'review --> closed : removed',
          'classDef is_added stroke:#1a7f37,stroke-width:3px',
          'class s1 is_added',
          'classDef is_removed stroke:#cf222e,stroke-width:3px',
          'class review is_removed',
        ].join('\n  '),
      },
    ]);
    expect(briefly(harm)).to.eql(['state_removed review 2']);
  });

  it('finds no harm in removing a state that is empty, or a move that is not the last', async () => {
    const plan = await startFrom({}, ['open', 'closed']);
    expect(findingsOf(await plan({ moves: { open: ['closed'], closed: [] } }))).to.eql(NOTHING);
    expect(findingsOf(await plan({ moves: { ...MOVES, review: [] } }))).to.eql(NOTHING);
  });

  it('finds the rows of a state that has lost its last way out, and not those of one that was final', async () => {
    const plan = await startFrom();
    expect((await plan({ moves: { ...MOVES, review: ['review'] } })).harm).to.eql([
      {
        code: 'no_way_out',
        object: 'ticket',
        field: 'status',
        state: 'review',
        count: 2,
        message:
          'ticket has 2 rows whose status is "review", a state that has lost its last way out. Keep a move out of it until it is empty.',
      },
    ]);
  });

  it('lets rows hold a retired state, but takes no move into one for a way out', async () => {
    const plan = await startFrom();
    const retiring = await plan({ status: RETIRED_REVIEW });
    expect(findingsOf(retiring)).to.eql(NOTHING);
    expect(retiring.objects[0].machines[0].states).to.eql([{ state: 'review', change: 'retired', rows: 2 }]);
    const stuck = await plan({ status: RETIRED_REVIEW, moves: { ...MOVES, open: ['review'] } });
    expect(briefly(stuck.harm)).to.eql(['no_way_out open 1']);
  });

  it('knows that a state with no key may go anywhere, unless its machine is strict', async () => {
    const moves = { open: ['review', 'closed'], closed: [] };
    const plan = await startFrom();
    const loosened = await plan({ moves });
    expect(loosened.objects[0].machines[0].moves).to.eql([
      { from: 'review', to: null, change: 'added', rows: 2 },
    ]);
    expect(loosened.harm).to.eql([]);

    await db.engine([ticket({ moves })]);
    expect(briefly((await plan({ moves, machine: STRICT })).harm)).to.eql(['no_way_out review 2']);
    expect(briefly((await plan({ moves: { ...moves, review: [] } })).harm)).to.eql(['no_way_out review 2']);
  });

  it('only warns where the rules only warn', async () => {
    const plan = await startFrom({ status: TEXT });
    const moves = { open: [], closed: [] };
    const warned = { harm: [], warnings: ['no_way_out open 1', 'state_removed review 2'] };
    expect(findingsOf(await plan({ status: TEXT, moves }))).to.eql({ harm: warned.warnings, warnings: [] });
    expect(findingsOf(await plan({ status: TEXT, moves, machine: { severity: 'warning' } }))).to.eql(warned);
    expect(findingsOf(await plan({ moves, enforce: 'report' }))).to.eql(warned);
    // An option that is gone is refused whatever the machine does.
    expect(briefly((await plan({ moves, machine: { severity: 'warning' } })).harm)).to.eql([
      'state_removed review 2',
    ]);
  });

  it('finds no harm in removing a machine, or its field', async () => {
    const plan = await startFrom();
    const freed = await plan({ machine: { active: false } });
    expect([findingsOf(freed), freed.objects[0].machines[0].states.map(({ rows }) => rows)]).to.eql([
      NOTHING,
      [1, 2, 1],
    ]);
    const { objects, harm } = await unsynced(db, [
      { name: 'ticket', systemFields: false, fields: { title: TEXT } },
    ]).plan();
    expect([harm, objects[0].machines[0].states.map(({ rows }) => rows)]).to.eql([[], [null, null, null]]);
  });

  it('finds the rows that were cleared from a state which they could no longer move on from', async () => {
    const engine = await db.engine([ticket()]);
    await engine.insert('ticket', {});
    for (const status of ['open', 'review', 'review']) {
      const { id } = await engine.insert('ticket', { status });
      await engine.update('ticket', id, { status: null });
    }
    const findHarm = async (after) => briefly((await unsynced(db, [ticket(after)]).plan()).harm);
    const moves = { open: ['closed'], closed: [] };
    expect(await findHarm({ moves })).to.eql([]);
    expect(await findHarm({ moves, machine: STRICT })).to.eql(['state_removed review 2']);
    expect(await findHarm({ moves: { ...MOVES, review: [] } })).to.eql(['no_way_out review 2']);
  });

  it('compares states that are numbers', async () => {
    const status = { type: 'number' };
    const plan = await startFrom({ status, moves: { 0: [1], 1: [2], 2: [] } }, [0, 1, 2, 2]);
    const { harm } = await plan({ status, moves: { 0: [], 1: [0] } });
    expect(briefly(harm)).to.eql(['no_way_out 0 1', 'state_removed 2 2']);
  });

  it('takes a value that was never a state for a row that is refused', async () => {
    const plan = await startFrom({ status: TEXT }, ['open', 'Open']);
    const { harm, objects } = await plan({ status: TEXT });
    expect([briefly(harm), objects[0].problems.map(({ recordId }) => recordId)]).to.eql([
      ['rows_refused ticket 1'],
      ['t1'],
    ]);
  });

  for (const [title, validations] of [
    ['is its own', []],
    ['is in the object, and still lists the move', ticket().validations],
  ]) {
    it(`sees a lifecycle lose a way out, where the machine ${title}`, async () => {
      const submit = { from: 'open', to: 'review' };
      const define = (transitions) => ({
        lifecycles: [
          defineLifecycle({
            name: 'tickets',
            object: { ...ticket(), validations },
            initial: 'open',
            states: ['open', 'review', 'closed'],
            transitions,
          }),
        ],
      });
      const before = define({ submit, close: { from: ['open', 'review'], to: 'closed' } });
      await db.engine([], before);
      await addTickets(db, STATES);
      expect((await unsynced(db, [], before).plan()).harm).to.eql([]);
      const { harm, objects } = await unsynced(
        db,
        [],
        define({ submit, close: { from: 'open', to: 'closed' } }),
      ).plan();
      expect([briefly(harm), objects[0].machines[0].moves]).to.eql([
        ['no_way_out review 2'],
        [{ from: 'review', to: 'closed', change: 'removed', rows: 2 }],
      ]);
    });
  }
});
