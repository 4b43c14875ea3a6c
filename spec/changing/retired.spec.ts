import { expect } from 'chai';
import { createElement } from 'react';
import { renderToStaticMarkup } from 'react-dom/server';
import {
  compile,
  createEngine,
  defineEffect,
  defineLifecycle,
  Field,
  legalNextStates,
  ObjectSchema,
  withLifecycle,
} from 'writegate';
import { LifecycleDiagram } from 'writegate/react';
import { RecordForm } from '../../lib/console/record-form.js';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT } from '../support/objects.js';
import { failure, refusal } from '../support/outcomes.js';
import { claims, newTicket, ticket } from '../support/tickets.js';

const OPTIONS = ['open', { value: 'review', retired: true }, 'closed'];
const STILL_LISTED = { open: ['review', 'closed'], review: ['closed'], closed: [] };

describe('A retired option', () => {
  it('is no legal next state, though the table still lists it', async () => {
    const object = ticket(OPTIONS, STILL_LISTED, { machine: { initialStates: ['open', 'review'] } });
    const { beforeInsert, beforeUpdate } = compile(object);
    const errors = [
      await failure(() => beforeInsert({ status: 'review' })),
      await failure(() => beforeUpdate({ id: '1', status: 'open' }, { status: 'review' })),
    ];
    expect(errors.map(({ fields }) => fields.map(({ message }) => message))).to.eql([
      ['status cannot start as "review", which is retired. Allowed: open.'],
      ['status cannot move from "open" to "review", which is retired. Allowed: closed.'],
    ]);
    expect(['open', 'review'].map((from) => legalNextStates(object, 'status', from))).to.eql([
      ['closed'],
      ['closed'],
    ]);
  });

  it('cannot be entered where the machine would allow anything', async () => {
    const { beforeInsert, beforeUpdate } = compile(
      ticket(OPTIONS, {}, { machine: { initialStates: undefined } }),
    );
    const cleared = { id: '1', status: null };
    expect([
      await refusal(() => beforeInsert({ status: 'review' })),
      await refusal(() => beforeUpdate({ id: '1', status: 'closed' }, { status: 'review' })),
      await refusal(() => beforeUpdate(cleared, { status: 'review' }, { lastState: { status: 'review' } })),
    ]).to.eql(Array(3).fill(['status:invalid_option']));
  });

  it('may be kept in a list, and not added to one', async () => {
    const { beforeUpdate } = compile({ name: 'note', fields: { tags: Field.multiselect(OPTIONS) } });
    const patch = { tags: ['open', 'review'] };
    expect(beforeUpdate({ id: '1', tags: ['review'] }, patch).values.tags).to.eql(patch.tags);
    expect(await refusal(() => beforeUpdate({ id: '1', tags: [] }, patch))).to.eql(['tags:invalid_option']);
  });

  it("is a choice in the console's form only for a record that holds it", () => {
    const { object } = compile({ name: 'note', fields: { stage: Field.select(OPTIONS) } });
    const listChoices = (record) => {
      const form = renderToStaticMarkup(createElement(RecordForm, { object, record, edits: {} }));
      return [...form.matchAll(/<option value="(\w+)"/g)].map(([, value]) => value);
    };
    expect([undefined, { stage: 'open' }, { stage: 'review' }].map(listChoices)).to.eql([
      ['open', 'closed'],
      ['open', 'closed'],
      ['open', 'review', 'closed'],
    ]);
  });

  it("is retired in its lifecycle's outline too, whose diagram has no arrow into it", async () => {
    const object = { name: 'claim', fields: { status: Field.select(OPTIONS) } };
    const engine = createEngine({
      database: ':memory:',
      objects: [],
      lifecycles: [claims(['review'], { object })],
    });
    const [lifecycle] = engine.lifecycles.list();
    await engine.close();
    expect(lifecycle.states.map(({ retired }) => retired)).to.eql([undefined, true, undefined]);
    const svg = renderToStaticMarkup(createElement(LifecycleDiagram, { lifecycle }));
    expect(svg.match(/data-taken/g)).to.have.length(1);
  });

  it('cannot be the only end of what follows an effect', async () => {
    const effects = [defineEffect({ name: 'assess', onSuccess: 'back', run() {} })];
    const lifecycle = claims(['review', 'in_review'], {
      transitions: { back: { from: 'in_review', to: 'review' } },
      onEnter: { in_review: effects },
    });
    const { problems } = await failure(() =>
      createEngine({ database: ':memory:', objects: [], lifecycles: [lifecycle] }),
    );
    expect(problems).to.eql([
      {
        path: 'onEnter.in_review',
        message: 'assess continues with back, which leads only to a retired state.',
      },
    ]);
  });

  it('cannot be a default, an initial state or the only end of a timer', async () => {
    const timed = claims(['review', 'in_review'], {
      transitions: { back: { from: 'in_review', to: 'review' } },
      triggers: { late: { transition: 'back', when: ['in_review'], after: () => 1 } },
    });
    const attempts = [
      () =>
        ObjectSchema.create({ name: 'a', fields: { b: Field.select(OPTIONS, { defaultValue: 'review' }) } }),
      () => ObjectSchema.create({ name: 'a', fields: { b: { type: 'text', retiredStates: ['c'] } } }),
      () => defineLifecycle({ ...timed, initial: 'review' }),
      () => withLifecycle(timed.object, timed),
    ];
    const paths = [];
    for (const attempt of attempts) paths.push((await failure(attempt)).problems[0].path);
    expect(paths).to.eql([
      'fields.b.defaultValue',
      'fields.b.retiredStates',
      'initial',
      'triggers.late.transition',
    ]);
  });
});

onEachDatabase('A retired state', (db) => {
  it('may be held and left, and entered only by an exempt write', async () => {
    const engine = await db.engine([newTicket()], { triggers: true });
    const [held, open] = await engine.insertMany(
      'ticket',
      [{ status: 'review' }, { status: 'open' }],
      EXEMPT,
    );
    await engine.update('ticket', held.id, { title: 'a', status: 'review' });
    await db.knex('ticket').where({ id: held.id }).update({ title: 'b', status: 'review' });
    expect((await engine.audit('ticket')).refused).to.equal(0);

    expect(await refusal(engine.guard()('ticket').update({ status: 'review' }))).to.eql([
      'status:invalid_transition',
    ]);
    const outside = [
      await failure(db.knex('ticket').where({ id: open.id }).update({ status: 'review' })),
      await failure(db.knex('ticket').insert({ id: 'new', status: 'review' })),
    ];
    for (const { message } of outside)
      expect(message).to.include('ticket.status cannot enter a retired state');
    expect((await engine.update('ticket', held.id, { status: 'closed' })).status).to.equal('closed');
  });

  it("of a lifecycle is no transition's end, unless the record stays in it", async () => {
    const transitions = {
      back: { from: 'in_review', to: 'review' },
      remind: { from: 'review', to: 'review' },
    };
    const engine = await db.engine([], { lifecycles: [claims(['review', 'in_review'], { transitions })] });
    const rows = [{ status: 'review' }, { status: 'in_review' }];
    const [held, other] = await engine.insertMany('claim', rows, EXEMPT);
    const offered = async ({ id }) =>
      (await engine.lifecycles.view('claims', id)).available.map(({ name }) => name);

    expect([await offered(held), await offered(other)]).to.eql([['close', 'remind'], ['close']]);
    expect(await refusal(engine.lifecycles.fire('claims', other.id, 'back'))).to.eql([
      'status:invalid_transition',
    ]);
    await engine.lifecycles.fire('claims', held.id, 'remind');
    expect((await engine.lifecycles.fire('claims', held.id, 'close')).record.status).to.equal('closed');
  });
});
