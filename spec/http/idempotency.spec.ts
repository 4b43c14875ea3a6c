import { expect } from 'chai';
import { createEngine, SYSTEM_ACTOR } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { clientOf, Note, notes, outcome } from '../support/notes-api.js';
import { Request } from '../support/objects.js';
import { range } from '../support/outcomes.js';

const DAY = 24 * 60 * 60 * 1000;
const KEYS = 'writegate_idempotency_keys';

onEachDatabase('An Idempotency-Key', (db) => {
  let engine, send, now;
  const options = {
    lifecycles: [notes],
    clock: () => now,
    scope: ({ actor, object }) =>
      object.name === 'note' && !actor?.isSystem ? { team: actor.team } : undefined,
  };
  const post = (key, body, path = '/data/note', headers = {}) =>
    send('POST', path, body, { 'idempotency-key': key, ...headers });

  beforeEach(async () => {
    now = Date.parse('2030-01-15');
    engine = await db.engine([Note, Request], options);
    send = clientOf(engine);
  });

  it('gives the record that it made, as it is now, whatever the order of the values', async () => {
    const first = await post('k', { title: 'One', extra: { a: 1, b: 2 } });
    expect([first.status, first.body.replayed]).to.eql([201, false]);
    const edited = await send('PATCH', `/data/note/${first.body.id}`, { title: 'Two' });
    const again = await post('k', { extra: { b: 2, a: 1 }, title: 'One' });
    expect([again.status, again.etag, again.body]).to.eql([
      201,
      edited.etag,
      { ...edited.body, replayed: true },
    ]);
    expect(await db.count('note')).to.equal(1);
  });

  it('makes one record and one history of simultaneous duplicates, from several pools', async () => {
    await using other = createEngine({ database: db.config, objects: [Note, Request], ...options });
    const clients = [send, clientOf(other)];
    const race = (key, body) =>
      Promise.all(
        range(8).map((i) => clients[i % 2]('POST', '/lifecycle/notes', body, { 'idempotency-key': key })),
      );
    expect((await race('k', { size: 5000 })).map(outcome)).to.eql(Array(8).fill('400 VALIDATION_FAILED'));

    const answers = (await race('k', { size: 5 })).map(({ body }) => body.data);
    expect(answers.map(({ replayed }) => replayed).sort()).to.eql([false, ...Array(7).fill(true)]);
    expect(answers.map(({ id }) => id)).to.eql(Array(8).fill(answers[0].id));
    expect([
      await db.count('note'),
      await db.count('writegate_history'),
      await db.count('writegate_runs'),
    ]).to.eql([1, 1, 1]);
  });

  it('is refused with other values or another object, and if it is empty or too long', async () => {
    await post('k', {});
    const answers = [
      await post('k', { title: 'Other' }),
      await post('k', {}, '/data/request'),
      await post('', {}),
      await post('k'.repeat(300), {}),
    ];
    expect(answers.map(outcome)).to.eql([
      '409 REQUEST_REUSED',
      '409 REQUEST_REUSED',
      '400 INVALID_INPUT',
      '400 INVALID_INPUT',
    ]);
    expect([await db.count('note'), await db.count('request')]).to.eql([1, 0]);
  });

  it('belongs to one actor in one scope, and tells case apart', async () => {
    for (const actor of [
      { id: 'ann', team: 'a' },
      { id: 'bob', team: 'a' },
      { id: 'ann', team: 'b' },
    ])
      await post('k', {}, '/data/note', { 'x-actor': JSON.stringify(actor) });
    await post('K', {});
    expect(await db.count('note')).to.equal(4);
  });

  if (db.dialect === 'postgres') {
    it("belongs to one tenant's schema", async () => {
      await db.knex.raw('create schema other; create table other.note (like note including all)');
      const knex = db.connect({ searchPath: ['other', 'public'] });
      await using other = createEngine({ knex, objects: [Note, Request], ...options });
      const replayed = [];
      for (const client of [send, clientOf(other), send, clientOf(other)]) {
        replayed.push((await client('POST', '/data/note', {}, { 'idempotency-key': 'k' })).body.replayed);
      }
      expect([replayed, await db.count('note'), await db.count('other.note')]).to.eql([
        [false, false, true, true],
        1,
        1,
      ]);
    });
  }

  it('is replayed as a read, and does not bring back a deleted record', async () => {
    const { id, record } = (await post('k', { title: 'One' })).body;
    const replay = async (allowed, path) => {
      send = clientOf(engine, ({ action }) => action === allowed);
      return (await post('k', { title: 'One' }, path)).body;
    };
    const unseen = { object: 'note', id, record: null, warnings: [], replayed: true };
    expect((await replay('read')).record).to.eql(record);
    expect(await replay('write')).to.eql(unseen);
    expect(await replay('write', '/lifecycle/notes')).to.eql({ data: { id, warnings: [], replayed: true } });
    await engine.delete('note', id, { actor: SYSTEM_ACTOR });
    expect([await replay('read'), await db.count('note')]).to.eql([unseen, 0]);
  });

  it('is not used up by a create that authorize refuses', async () => {
    send = clientOf(engine, ({ record }) => record.title !== 'No');
    expect([await post('k', { title: 'No' }), await post('k', { title: 'Yes' })].map(outcome)).to.eql([
      '403 PERMISSION_DENIED',
      '201',
    ]);
  });

  it('is stored with none of the values, for a day', async () => {
    for (const i of range(13)) await post(`secret-${i}`, { title: 'secret' });
    expect(JSON.stringify(await db.knex(KEYS))).not.to.include('secret');
    now += DAY - 1;
    expect((await post('secret-0', { title: 'secret' })).body.replayed).to.equal(true);
    now += 1;
    const reused = await Promise.all(range(2).map(() => post('secret-0', { title: 'Other' })));
    expect(reused.map(({ body }) => body.replayed).sort()).to.eql([false, true]);
    await post('new', {});
    expect(await db.count(KEYS)).to.equal(2);
  });

  it("is a fire's requestId", async () => {
    const path = `/lifecycle/notes/${(await post('k', {})).body.id}/fire`;
    const fire = (more) => post('f', { transition: 'open', ...more }, path);
    expect([await fire(), await fire()].map(({ body }) => body.data.replayed)).to.eql([false, true]);
    expect(outcome(await fire({ requestId: 'g' }))).to.equal('400 INVALID_INPUT');
  });
});
