import { expect } from 'chai';
import { Field, ObjectSchema, SYSTEM_ACTOR } from 'writegate';
import { SalesOrder } from '../../schemas/sales-order.js';
import { PurchaseRequest } from '../../schemas/purchase-request.js';
import { onEachDatabase } from '../support/databases.js';
import { EXEMPT, Request, request } from '../support/objects.js';
import { codeOf, failure, fakeClock, pathOf, pick, range, refusal } from '../support/outcomes.js';

onEachDatabase('Writing records', (db) => {
  it('stores, stamps and records each change of state', async () => {
    const clock = fakeClock();
    const engine = await db.engine([Request], { clock });
    const [first, second] = ['2030-01-15T12:00:00.000Z', '2030-01-15T12:00:01.000Z'];
    const created = await engine.insert('request', { title: 'a', status: 'draft' }, { actor: { id: 'u1' } });
    const { id } = created;
    const audit = { created_at: first, created_by: 'u1', updated_at: first, updated_by: 'u1' };
    expect(id).to.match(/^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
    expect(created).to.eql({ id, title: 'a', amount: null, status: 'draft', ...audit });

    clock.advance(1000);
    await engine.update('request', id, { amount: 1, status: 'draft' });
    const updated = await engine.update('request', id, { status: 'pending' }, { actor: { id: 7 } });
    expect(updated).to.eql({ ...created, amount: 1, status: 'pending', updated_at: second, updated_by: '7' });
    expect(await engine.get('request', id)).to.eql(updated);
    expect(await engine.history('request', id)).to.eql([
      { field: 'status', from: null, to: 'draft', actorId: 'u1', at: first, source: 'write' },
      { field: 'status', from: 'draft', to: 'pending', actorId: '7', at: second, source: 'write' },
    ]);
  });

  it('refuses anything but the exact option', async () => {
    const engine = await db.engine([Request]);
    const record = await engine.insert('request', { status: 'draft' });
    for (const status of [['pending'], { $in: ['pending'] }, 'Pending', 'pending ', 1]) {
      expect(await codeOf(engine.update('request', record.id, { status }))).to.equal('VALIDATION_FAILED');
    }
    expect(
      await refusal(engine.update('request', record.id, JSON.parse('{"__proto__":{"status":"approved"}}'))),
    ).to.eql(['__proto__:unknown_field']);
    expect(await engine.get('request', record.id)).to.eql(record);
  });

  it('gives no way round the table through null', async () => {
    const engine = await db.engine([Request]);
    const { id } = await engine.insert('request', { status: 'approved' }, EXEMPT);
    await engine.update('request', id, { status: null });
    expect(await refusal(engine.update('request', id, { status: 'draft' }))).to.eql([
      'status:invalid_transition',
    ]);
    expect(await refusal(engine.updateMany('request', { id }, { status: 'draft' }))).to.eql([
      'status:invalid_transition',
    ]);
    expect(await engine.nextStates('request', id, 'status')).to.eql([
      { to: 'approved', allowed: true, blockers: [] },
    ]);
    await engine.update('request', id, { status: 'approved' });
    expect(await pathOf(engine, 'request', id)).to.eql(['>approved', 'approved>', '>approved']);

    const blank = await engine.insert('request', {});
    expect(await refusal(engine.update('request', blank.id, { status: 'approved' }))).to.eql([
      'status:invalid_initial_state',
    ]);
    expect((await engine.update('request', blank.id, { status: 'draft' })).status).to.equal('draft');
  });

  it('starts a new history when a deleted key is used again', async () => {
    const engine = await db.engine([Request]);
    const record = await engine.insert('request', { id: 'k', status: 'pending' }, EXEMPT);
    expect(await engine.delete('request', 'k')).to.eql(record);
    expect([await engine.get('request', 'k'), await pathOf(engine, 'request', 'k')]).to.eql([
      null,
      ['>pending'],
    ]);
    await engine.insert('request', { id: 'k' });
    expect(await pathOf(engine, 'request', 'k')).to.eql([]);
    expect(await refusal(engine.update('request', 'k', { status: 'approved' }))).to.eql([
      'status:invalid_initial_state',
    ]);
  });

  it('lets the other fields of a row in a renamed state be edited', async () => {
    const engine = await db.engine([Request]);
    await db.knex('request').insert({ id: 'old', status: 'reviewing' });
    expect(
      pick(await engine.update('request', 'old', { title: 'a', status: 'reviewing' }), 'title', 'status'),
    ).to.eql({ title: 'a', status: 'reviewing' });
    expect(await engine.updateMany('request', { status: 'reviewing' }, { status: 'pending' })).to.equal(1);
  });

  it('keeps several machines of one object independent', async () => {
    const engine = await db.engine([SalesOrder]);
    const { id } = await engine.insert('sales_order', { name: 'a', total: 5 });
    expect(
      await refusal(engine.update('sales_order', id, { billing: 'invoiced', delivery: 'delivered' })),
    ).to.eql(['delivery:invalid_transition']);
    await engine.update('sales_order', id, { billing: 'invoiced', delivery: 'packed' });
    expect(await pathOf(engine, 'sales_order', id)).to.eql([
      '>open',
      '>unbilled',
      '>waiting',
      'unbilled>invoiced',
      'waiting>packed',
    ]);
  });

  for (const idType of ['increments', 'uuid']) {
    it(`inserts 3, 501 and 70,000 rows with ${idType} keys, in order and with their history`, async () => {
      const engine = await db.engine([request({ idType, machine: { initialStates: undefined } })]);
      const states = ['draft', 'pending', 'approved'];
      for (const count of [3, 501, 70_000]) {
        const rows = range(count).map((i) => ({ title: `${count}-${i}`, status: states[i % 3] }));
        const records = await engine.insertMany('request', rows);
        expect(records.map((record) => `${record.title} ${record.status}`).join()).to.equal(
          rows.map((row) => `${row.title} ${row.status}`).join(),
        );
        expect(records.at(-1)).to.eql(await engine.get('request', records.at(-1).id));
        const stored = new Map(
          (await db.knex('request').select('id', 'title')).map(({ id, title }) => [id, title]),
        );
        const history = new Map(
          (await db.knex('writegate_history').select('record_id', 'to_state')).map((row) => [
            row.record_id,
            row.to_state,
          ]),
        );
        expect(
          records.filter(
            ({ id, title, status }) => stored.get(id) !== title || history.get(String(id)) !== status,
          ),
        ).to.eql([]);
      }
    });
  }

  it('mixes supplied and generated keys in one batch', async () => {
    const engine = await db.engine([request({ idType: 'increments' })]);
    const records = await engine.insertMany('request', [
      { title: 'a' },
      { id: 50, title: 'b' },
      { title: 'c' },
      { id: null, title: 'd' },
    ]);
    expect(await Promise.all(records.map(({ id }) => engine.get('request', id)))).to.eql(records);
    expect(records[1].id).to.equal(50);
  });

  it('refuses a whole batch, naming the first 100 offenders and the count', async () => {
    const engine = await db.engine([Request]);
    const rows = range(2500).map((i) => ({ status: i < 2300 ? 'draft' : 'approved' }));
    const error = await failure(engine.insertMany('request', rows));
    expect([error.count, error.fields.map(({ index }) => index)]).to.eql([
      200,
      range(100).map((i) => 2300 + i),
    ]);
    expect([await db.count('request'), await db.count('writegate_history')]).to.eql([0, 0]);
  });

  it('judges each row of an update by filter by its own state', async () => {
    const engine = await db.engine([Request]);
    const records = await engine.insertMany(
      'request',
      ['pending', 'draft', 'pending'].map((status) => ({ status, amount: 1 })),
      EXEMPT,
    );
    const error = await failure(engine.updateMany('request', { amount: 1 }, { status: 'approved' }));
    expect(error.fields.map(({ recordId }) => recordId)).to.eql([records[1].id]);
    expect(await engine.list('request')).to.eql(records);
    expect(
      await engine.updateMany('request', (query) => query.whereNot('status', 'draft'), {
        status: 'approved',
      }),
    ).to.equal(2);
    expect(await pathOf(engine, 'request', records[2].id)).to.eql(['>pending', 'pending>approved']);
  });

  it('chooses all the rows of a large update before it writes any', async () => {
    const engine = await db.engine([Request]);
    await engine.insertMany(
      'request',
      range(41_000).map(() => ({ status: 'draft' })),
    );
    const whileNonePending = (query) =>
      query.whereNotExists((sub) => sub.from('request as r').where('r.status', 'pending'));
    expect(await engine.updateMany('request', whileNonePending, { status: 'pending' })).to.equal(41_000);
    expect(await engine.countBy('request', 'status')).to.eql([{ value: 'pending', count: 41_000 }]);
  });

  it('never takes an empty, undefined or malformed filter for every row', async () => {
    const engine = await db.engine([Request]);
    const record = await engine.insert('request', { title: 'a' });
    const filters = [
      undefined,
      null,
      {},
      [],
      'title',
      { title: undefined },
      { titel: 'a' },
      { title: ['a'] },
      { title: { $ne: 1 } },
      { title: 0 },
    ];
    const callbacks = [
      () => {},
      (q) => q.where({}),
      (q) => q.where('title', undefined),
      (q) => q.where(() => {}),
      async () => {},
    ];
    for (const where of [...filters, ...callbacks]) {
      const error = await failure(engine.updateMany('request', where, { amount: 1 }));
      expect(error.code, String(where)).to.equal('INVALID_FILTER');
      expect(error.message).to.not.match(/select/i);
    }
    expect(await codeOf(engine.updateMany('request', (q) => q.where('nothing', 1), { amount: 1 }))).to.equal(
      'COLUMN_MISSING',
    );
    expect(await engine.list('request')).to.eql([record]);
  });

  it('compares a Date in a filter as a time', async () => {
    const engine = await db.engine([request({ fields: { due: Field.datetime() } })]);
    await engine.insertMany('request', [{ due: '2020-01-01T10:00:00Z' }, { due: '2020-01-01T12:00:00Z' }]);
    expect(
      await engine.updateMany('request', (q) => q.where('due', '<', new Date('2020-01-01T11:00:00Z')), {
        amount: 1,
      }),
    ).to.equal(1);
  });

  it('judges each row of an upsert as what it turns out to be', async () => {
    const engine = await db.engine([Request]);
    const on = { on: ['title'] };
    const [old] = await engine.upsert('request', [{ title: 'a', status: 'draft', amount: 1 }], on);
    const error = await failure(
      engine.upsert(
        'request',
        [
          { title: 'a', status: 'pending' },
          { title: 'b', status: 'pending' },
        ],
        on,
      ),
    );
    expect(error.fields.map(({ index, code }) => [index, code])).to.eql([[1, 'invalid_initial_state']]);
    const rows = [
      { title: 'A', status: 'draft' },
      { title: 'a', status: 'pending' },
      { title: 'A', status: 'pending' },
    ];
    const records = await engine.upsert('request', rows, on);
    expect(records.map(({ id, status, amount }) => [id, status, amount])).to.eql([
      [records[0].id, 'draft', null],
      [old.id, 'pending', 1],
      [records[0].id, 'pending', null],
    ]);
    expect(await codeOf(engine.upsert('request', rows, { on: ['amount'] }))).to.equal('INVALID_INPUT');
  });

  it('upserts by a key with a default, and not by one that would be stripped', async () => {
    const fields = {
      org: Field.text({ defaultValue: 'a' }),
      code: Field.text(),
      ref: Field.text({ unique: true, readonly: true }),
      parent: Field.lookup('request'),
    };
    const engine = await db.engine([
      request({ fields, indexes: [{ fields: ['org', 'code'], unique: true }] }),
    ]);
    const upsert = (rows, on = ['org', 'code']) => engine.upsert('request', rows, { on });
    expect((await upsert([{ code: 'x' }]))[0].id).to.equal((await upsert([{ code: 'x' }]))[0].id);
    expect(await codeOf(upsert([{ ref: 'r' }], ['ref']))).to.equal('INVALID_INPUT');
    expect(
      await refusal(
        upsert([
          { id: 'never', code: 'x' },
          { code: 'y', parent: 'never' },
        ]),
      ),
    ).to.eql(['parent:reference_not_found']);
  });

  it('gives a dry run the verdict of the real write, and writes nothing', async () => {
    const engine = await db.engine([Request]);
    const record = await engine.insert('request', { title: 'a', status: 'draft' });
    const { fields } = await failure(engine.update('request', record.id, { status: 'approved' }));
    expect(await engine.check('request', record.id, { status: 'approved' })).to.eql({
      ok: false,
      fields,
      warnings: [],
    });
    expect(await engine.check('request', record.id, { title: 'a', status: 'pending' })).to.eql({
      ok: true,
      fields: [],
      warnings: [],
    });
    expect((await engine.check('request', null, { title: 'a' })).fields[0].code).to.equal('unique_violation');
    expect(await engine.list('request')).to.eql([record]);
  });

  it('says which next states a sibling rule blocks', async () => {
    const engine = await db.engine([PurchaseRequest]);
    const { id } = await engine.insert(
      'purchase_request',
      { name: 'a', amount: 9000, status: 'submitted' },
      EXEMPT,
    );
    const next = await engine.nextStates('purchase_request', id, 'status');
    expect(
      next.map(({ to, allowed, blockers }) => [to, allowed, ...blockers.map(({ field }) => field)]),
    ).to.eql([
      ['approved', false, 'budget_code'],
      ['rejected', false, 'rejection_reason'],
      ['draft', true],
    ]);
    expect(await engine.nextStates('purchase_request', id, 'name')).to.equal(null);
  });

  it('is a CONFLICT when the row does not have the expected values', async () => {
    const engine = await db.engine([Request]);
    const { id } = await engine.insert('request', { status: 'draft', amount: 1 });
    const stale = { expect: { status: 'pending' } };
    for (const write of [
      () => engine.update('request', id, {}, stale),
      () => engine.delete('request', id, stale),
      () => engine.updateMany('request', { id }, {}, stale),
    ]) {
      expect(await codeOf(write)).to.equal('CONFLICT');
    }
    expect(
      (await engine.update('request', id, { amount: 2 }, { expect: { amount: '1', title: null } })).amount,
    ).to.equal(2);
  });

  it('gives typed errors for bad calls', async () => {
    const engine = await db.engine([Request, request({ name: 'numbered', idType: 'increments' })]);
    await engine.insert('numbered', {});
    const calls = {
      OBJECT_NOT_FOUND: [() => engine.insert('requets', {})],
      RECORD_NOT_FOUND: [
        () => engine.update('request', 'no\0', {}),
        () => engine.update('numbered', '1abc', {}),
        () => engine.delete('numbered', 1e15),
        () => engine.check('request', 'no', {}),
      ],
      INVALID_INPUT: [
        () => engine.update('request', undefined, {}),
        () => engine.get('request', { $ne: 1 }),
        () => engine.insertMany('request', {}),
        () => engine.list('request', { wher: {} }),
        () => engine.sync({ trigger: true }),
        () => engine.audit('request', null),
        () => engine.transaction(),
        () => engine.withContext({}),
        () => engine.insert('request', {}, { transaction: db.knex }),
        () => engine.insert('request', {}, { trx: db.knex }),
        () => engine.insert('request', {}, { actor: 'u1' }),
        () => engine.update('numbered', 1, {}, { expect: { staus: 'draft' } }),
      ],
      VALIDATION_FAILED: [
        () => engine.insert('request', null),
        () => engine.insert('request', [{}]),
        () => engine.insertMany('request', [{}, 1]),
        () => engine.updateMany('request', { id: 'a' }, 'x'),
      ],
    };
    for (const [code, list] of Object.entries(calls))
      for (const call of list) expect(await codeOf(call), String(call)).to.equal(code);
    expect(await db.count('request')).to.equal(0);
  });

  it('logs an advisory rule once per write, and gives each warning to onWarning', async () => {
    const rule = {
      type: 'script',
      name: 'big',
      severity: 'warning',
      condition: 'record.amount > 1',
      message: 'Big.',
    };
    const engine = await db.engine([request({ validations: [rule] })]);
    const seen = [];
    await engine.insertMany('request', [{ amount: 2 }, { amount: 1 }, { amount: 3 }], {
      onWarning: (warning) => seen.push(warning.index),
    });
    expect([db.logged, seen]).to.eql([['request: Big. (rule big) (2 records)'], [0, 2]]);
  });

  it('logs refusals and writes anyway under enforce: report', async () => {
    const engine = await db.engine([request({ enforce: 'report' })], { triggers: true });
    const { id } = await engine.insert('request', { status: 'approved' });
    expect((await engine.update('request', id, { status: 'unheard_of' })).status).to.equal('unheard_of');
    expect(db.logged).to.have.length(2);
    expect(await pathOf(engine, 'request', id)).to.eql(['>approved', 'approved>unheard_of']);
  });

  describe('readonly and audit values', () => {
    const [then, now] = ['2020-01-01T00:00:00.000Z', '2030-01-15T12:00:00.000Z'];
    const Audited = ObjectSchema.create({
      name: 'audited',
      fields: { closed_at: Field.datetime({ readonly: true }), tenant: Field.text({ system: true }) },
    });
    const given = {
      created_at: then,
      created_by: 'old',
      updated_at: then,
      updated_by: 'old',
      closed_at: then,
      tenant: 't',
    };
    const user = { id: 'u1' };
    const stamped = {
      created_at: now,
      created_by: 'u1',
      updated_at: now,
      updated_by: 'u1',
      closed_at: null,
      tenant: null,
    };
    const table = [
      ['insert', { actor: user }, stamped],
      ['update', { actor: user }, stamped],
      ['update', { actor: user, preserveAudit: true }, { ...given, tenant: null }],
      ['insert', { actor: user, preserveAudit: true }, stamped],
      ['insert', { actor: SYSTEM_ACTOR }, given],
      ['update', { actor: SYSTEM_ACTOR }, { ...given, updated_at: now, updated_by: 'system' }],
      ['update', { actor: SYSTEM_ACTOR, preserveAudit: true }, given],
    ];
    it('are kept, stamped or stripped by who writes and how', async () => {
      const engine = await db.engine([Audited], { clock: fakeClock() });
      for (const [i, [event, ctx, expected]] of table.entries()) {
        const id = `row${i}`;
        await (event === 'insert'
          ? engine.insert('audited', { id, ...given }, ctx)
          : engine.insert('audited', { id }, { actor: user }));
        if (event === 'update') await engine.update('audited', id, { id: 'other', ...given }, ctx);
        expect(await engine.get('audited', id), `${event} ${JSON.stringify(ctx)}`).to.eql({
          id,
          ...expected,
        });
      }
    });

    it('warn when dropped, unless they equal the stored value', async () => {
      const engine = await db.engine([Audited]);
      const record = await engine.insert(
        'audited',
        { closed_at: then, created_at: then },
        { preserveAudit: true },
      );
      await engine.update('audited', record.id, { ...record, tenant: 't' });
      expect(db.logged).to.eql([
        'audited: preserveAudit applies to updates only, so this insert into audited dropped closed_at, created_at. Insert as the system actor to keep them.',
        'audited: tenant is readonly, so its value was dropped.',
      ]);
    });
  });
});
