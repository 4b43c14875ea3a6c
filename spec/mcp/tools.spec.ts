import { expect } from 'chai';
import { Field, SYSTEM_ACTOR } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { connect, Order, orders, Ticket } from './support.js';

onEachDatabase('the MCP tools', (db) => {
  let engine;
  const ticket = { object: 'ticket', id: 'T' };
  const order = { object: 'purchase', id: 'O' };
  beforeEach(async () => {
    engine = await db.engine([Ticket, Order], { lifecycles: [orders] });
    await engine.insert('ticket', { id: 'T' });
    await engine.insert('purchase', { id: 'O' });
  });

  it('say what is legal with each refusal, and the same for a write that is only checked', async () => {
    const { call } = await connect(engine);
    const illegal = { ...ticket, values: { status: 'done' } };
    const refusal = await call('update_record', illegal);
    expect(refusal).to.include({ isError: true, code: 'VALIDATION_FAILED' });
    const legal = { ...ticket, values: { status: 'working' } };
    expect(refusal.moves).to.eql([
      {
        tool: 'update_record',
        arguments: legal,
        field: 'status',
        to: 'working',
        allowed: true,
        blockers: [],
      },
    ]);
    expect(await call('check_write', illegal)).to.eql({
      ...refusal,
      error: refusal.error.replace('ticket T:', 'ticket:'),
    });
    expect(
      (await call('create_record', { object: 'ticket', values: { status: 'done' } })).initialStates,
    ).to.eql({ status: ['open'] });
    const unpaid = await call('fire_transition', { ...order, transition: 'pay' });
    expect(unpaid.moves.map(({ input }) => input.method.options)).to.eql([['card', 'cash']]);

    expect(await call('check_write', legal)).to.eql({ ok: true, warnings: [] });
    expect(await call('check_write', { object: 'ticket', values: {} })).to.eql({ ok: true, warnings: [] });
    const payment = { ...order, transition: 'pay', input: { method: 'card' } };
    expect(await call('check_write', payment)).to.eql({ ok: true, to: 'paid', warnings: [] });
    expect([await db.count('ticket'), await db.count('writegate_history')]).to.eql([1, 2]);
  });

  it('give the system no more than any actor', async () => {
    const { call } = await connect(engine, { actor: SYSTEM_ACTOR });
    const { record, warnings } = await call('update_record', { ...ticket, values: { score: 5 } });
    expect([record.score, warnings.map(({ field }) => field)]).to.eql([null, ['score']]);
    expect((await call('fire_transition', { ...order, transition: 'expire' })).code).to.equal('NOT_MANUAL');
    for (const extra of [{ skipStateMachine: true }, { actor: { id: 'bob' } }, { via: 'web' }])
      expect((await call('update_record', { ...ticket, values: {}, ...extra })).code).to.equal(
        'INVALID_INPUT',
      );
  });

  it('mark history, whatever the reason says, and through a replay and an erasure', async () => {
    const { call } = await connect(engine);
    const reason = '","via":"web';
    await call('update_record', { ...ticket, values: { title: 'Secret', status: 'working' }, reason });
    await engine.update('ticket', 'T', { status: 'done' }, { reason: '","via":"mcp' });
    const marks = async () => (await engine.history('ticket', 'T')).map((entry) => [entry.via, entry.reason]);
    const none = [undefined, undefined];
    expect(await marks()).to.eql([none, ['mcp', reason], ['mcp', reason], [undefined, '","via":"mcp']]);
    await engine.erase('ticket', 'T', { actor: SYSTEM_ACTOR });
    expect((await marks()).slice(0, 4)).to.eql([none, ['mcp', undefined], ['mcp', undefined], none]);

    const payment = { ...order, transition: 'pay', input: { method: 'card' }, idempotencyKey: 'once' };
    expect((await call('fire_transition', payment)).replayed).to.equal(false);
    expect((await call('fire_transition', payment)).replayed).to.equal(true);
    expect((await engine.history('purchase', 'O')).at(-1)).to.include({ actorId: 'ann', via: 'mcp' });
  });

  it('lose no edit, make no second record, and round no number', async () => {
    const { call } = await connect(engine);
    const { etag } = await call('get_record', ticket);
    expect((await call('update_record', { ...ticket, values: { price: 12.5 }, etag })).record.price).to.equal(
      '12.50',
    );
    expect((await call('update_record', { ...ticket, values: { price: 1 }, etag })).code).to.equal(
      'CONFLICT',
    );
    const create = { object: 'ticket', values: {}, idempotencyKey: 'once' };
    expect((await call('create_record', create)).id).to.equal((await call('create_record', create)).id);
    for (const values of [{ price: Number('900719925474099.31') }, { extra: { n: 2 ** 64 } }])
      expect((await call('update_record', { ...ticket, values })).error).to.include('may have lost digits');
  });

  it('ask authorize, and tell nothing of a record that may not be read', async () => {
    const { call } = await connect(engine, { authorize: ({ action }) => action === 'write' });
    expect((await call('get_record', ticket)).code).to.equal('PERMISSION_DENIED');
    expect((await call('find_records', { object: 'ticket' })).records).to.eql([]);
    expect((await call('check_write', { ...order, transition: 'pay' })).code).to.equal('PERMISSION_DENIED');
    expect(await call('update_record', { ...ticket, values: { title: 'A' } })).to.eql({
      ...ticket,
      record: null,
      warnings: [],
    });
  });

  it('write only the objects that are named, even through a foreign key', async () => {
    if (db.name === 'sqlite3') await db.knex.raw('pragma foreign_keys = on');
    await db.knex.schema.createTable('team', (table) => {
      table.string('id').primary();
      table.string('code').unique();
    });
    await db.knex.schema.createTable('player', (table) => {
      table.string('id').primary();
      table.string('code').references('team.code').onUpdate('cascade');
    });
    const fields = { code: Field.text() };
    const league = await db.engine(['team', 'player'].map((name) => ({ name, fields, systemFields: false })));
    await league.insert('team', { id: 'A', code: 'a' });
    await league.insert('player', { id: 'P', code: 'a' });
    const rename = { object: 'team', id: 'A', values: { code: 'b' } };
    const { call } = await connect(league, { write: ['team'] });
    expect((await call('create_record', { object: 'player', values: {} })).error).to.include(
      'player is read-only',
    );
    expect((await call('update_record', rename)).error).to.include('into player, which is read-only');
    expect(await league.get('player', 'P')).to.eql({ id: 'P', code: 'a' });
    await (await connect(league)).call('update_record', rename);
    expect(await league.get('player', 'P')).to.eql({ id: 'P', code: 'b' });
  });

  it("keep the database's messages to the log", async () => {
    const { call } = await connect(engine);
    await db.knex.schema.dropTable('ticket');
    const { error } = await call('update_record', { ...ticket, values: { title: 'A' } });
    expect(error).to.equal('The server could not do this. Its log has the reason.');
    expect(db.logged.join()).to.include('ticket');
  });

  it('filter, search and sort', async () => {
    await engine.insertMany(
      'ticket',
      [1, 2, 3].map((n) => ({ id: `T${n}`, title: `Jam ${n}`, price: n })),
    );
    const { call } = await connect(engine);
    const query = {
      object: 'ticket',
      where: { price: { $gt: 1 } },
      search: 'jam',
      sort: ['-price'],
      fields: ['price'],
    };
    expect((await call('find_records', query)).records).to.eql([
      { id: 'T3', price: '3.00' },
      { id: 'T2', price: '2.00' },
    ]);
  });

  it('do not store what stands for a long value in its place', async () => {
    const extra = ['x'.repeat(3000)];
    await engine.update('ticket', 'T', { extra });
    const { call } = await connect(engine);
    const { record } = await call('get_record', ticket);
    const { error } = await call('update_record', { ...ticket, values: { extra: record.extra } });
    expect(error).to.include('cannot be sent back');
    expect((await engine.get('ticket', 'T')).extra).to.eql(extra);
  });

  it('give long values, pages and histories in parts that add up to the whole', async () => {
    const body = `a${'😀'.repeat(5000)}`;
    const { call } = await connect(engine);
    const { record } = await call('update_record', { ...ticket, values: { body } });
    expect(record.body).to.eql({ cut: true, length: body.length, start: body.slice(0, 1999) });
    const first = await call('get_record', { ...ticket, field: 'body' });
    const second = await call('get_record', { ...ticket, field: 'body', offset: first.nextOffset });
    expect([first.text + second.text, second.nextOffset]).to.eql([body, undefined]);

    for (let n = 1; n <= 21; n++) await engine.update('ticket', 'T', { title: `${n}` });
    const latest = await call('get_record', ticket);
    const older = await call('get_record', { ...ticket, historyOffset: latest.nextHistoryOffset });
    expect([latest.history[0].to, older.history.map(({ to }) => to)]).to.eql(['21', ['1', 'open']]);

    await engine.insertMany(
      'ticket',
      Array.from({ length: 80 }, () => ({ body: 'x'.repeat(400), extra: ['y'.repeat(400)] })),
    );
    const sizes = [];
    let cursor;
    do {
      const page = await call('find_records', { object: 'ticket', limit: 100, cursor });
      sizes.push(page.records.length);
      cursor = page.nextCursor;
    } while (cursor);
    expect([sizes[0], sizes.reduce((a, b) => a + b)]).to.eql([25, 81]);
  });
});
