import { once } from 'node:events';
import { expect } from 'chai';
import express from 'express';
import * as fc from 'fast-check';
import { Hono } from 'hono';
import { defineEffect, defineLifecycle, defineWorkflow, Field, ObjectSchema, SYSTEM_ACTOR } from 'writegate';
import { allowUsers, createHandler, toNodeListener } from 'writegate/http';
import { onEachDatabase } from '../support/databases.js';
import { request } from '../support/objects.js';
import { codeOf, range, until } from '../support/outcomes.js';

const ACTORS = {
  user: { id: 'u1' },
  admin: { id: 'a1', roles: ['admin'], isAdmin: true },
  system: SYSTEM_ACTOR,
};
const authenticate = ({ headers }) => ACTORS[headers.get('x-caller')] ?? null;

const Req = request({
  additionalFields: true,
  sharingModel: 'private',
  fields: { owner: Field.text(), closed_at: Field.datetime({ readonly: true }) },
});
const Doc = ObjectSchema.create({
  name: 'doc',
  fields: { status: Field.select(['a', 'b', 'c']), owner: Field.text() },
});
const effect = defineEffect({
  name: 'e',
  retry: { attempts: 1 },
  onSuccess: 'finish',
  run: ({ input }) => (input.fail ? Promise.reject(new Error('no')) : { secret: 1 }),
});
const docs = defineLifecycle({
  name: 'docs',
  object: Doc,
  initial: 'a',
  states: ['a', 'b', 'c'],
  transitions: { go: { from: 'a', to: 'b', effects: [effect] }, finish: { from: 'b', to: 'c' } },
});

onEachDatabase('The HTTP API', (db) => {
  let engine, handler;
  const setHandler = (authorize) => (handler = createHandler(engine, { authenticate, authorize }));
  async function send(caller, method, path, body, headers) {
    const init = {
      method,
      headers: { 'x-caller': caller, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    };
    const response = await handler(new Request(`http://localhost/api/v1${path}`, init));
    return { status: response.status, body: await response.json() };
  }
  const asUser = (...args) => send('user', ...args);
  const outcome = ({ status, body }) => `${status} ${body.code}`;

  beforeEach(async () => {
    engine = await db.engine([Req], {
      lifecycles: [docs],
      workflows: [defineWorkflow({ key: 'w', nodes: [] })],
    });
    await db.knex.schema.alterTable('request', (table) => table.string('secret'));
    await engine.sync();
    setHandler(allowUsers);
  });

  it('answers every route by who calls', async () => {
    const record = async () => `/data/request/${(await engine.insert('request', { status: 'draft' })).id}`;
    const doc = async () => `/lifecycle/docs/${(await engine.insert('doc', {})).id}`;
    const job = async (caller) =>
      `/data/import/jobs/${(await engine.imports.run('request', { rows: [{}] }, { actor: ACTORS[caller] })).jobId}`;
    const run = async (state) => {
      const { id } = await engine.insert('doc', {});
      await engine.lifecycles.fire('docs', id, 'go', { input: { fail: state === 'failed' } });
      if (state !== 'queued') await engine.worker().drain();
      return { id, run: (await engine.runs.list({ recordId: id }))[0].id };
    };
    const ofDoc = (state, action) => () =>
      run(state).then((made) => `/lifecycle/docs/${made.id}/runs/${made.run}/${action}`);
    const managed = (state, action) => () => run(state).then((made) => `/manage/runs/${made.run}${action}`);
    const then = (make, rest) => async (caller) => (await make(caller)) + rest;
    const [anyone, system] = [(ok = 200) => [401, ok, ok, ok], (ok = 200) => [401, 403, 403, ok]];
    const table = [
      ['GET', '/meta/object', anyone()],
      ['GET', '/meta/object/request', anyone()],
      ['GET', '/meta/object/request/state/status?from=draft', anyone()],
      ['GET', '/meta/lifecycle', anyone()],
      ['GET', '/counts/request', anyone()],
      ['GET', '/data/request', anyone()],
      ['POST', '/data/request', anyone(201), {}],
      ['GET', record, anyone()],
      ['PATCH', record, anyone(), { status: 'pending' }],
      ['DELETE', record, anyone()],
      ['GET', then(record, '/history'), anyone()],
      ['GET', then(record, '/state/status'), anyone()],
      ['POST', '/data/request/import', anyone(), { rows: [{}] }],
      ['POST', '/data/request/import', system(), { rows: [{}], treatAsHistorical: true }],
      ['POST', '/data/request/import/jobs', anyone(202), { csv: 'amount\n1' }],
      ['POST', '/data/request/import/jobs', system(202), { csv: 'amount\n1', treatAsHistorical: true }],
      ['GET', '/data/import/jobs', anyone()],
      ['GET', job, anyone()],
      ['GET', () => job('system'), system()],
      ['GET', then(job, '/results'), anyone()],
      ['POST', then(job, '/cancel'), anyone()],
      ['POST', then(job, '/undo'), system()],
      ['GET', '/lifecycle/docs/lifecycle', anyone()],
      ['POST', '/lifecycle/docs/', anyone(201), {}],
      ['GET', doc, anyone()],
      ['POST', then(doc, '/fire'), anyone(), { transition: 'go', requestId: 'r', expectVersion: 1 }],
      ['POST', then(doc, '/fire'), [401, 403, 403, 403], { transition: 'finish' }],
      ['POST', ofDoc('failed', 'retry'), system()],
      ['POST', ofDoc('succeeded', 'continue'), system()],
      ['POST', ofDoc('queued', 'cancel'), system()],
      ['POST', async () => `${await doc()}/runs/${(await run('queued')).run}/cancel`, system(404)],
      ['GET', '/manage/runs?status=failed', system()],
      ['GET', '/manage/runs/stats', system()],
      ['GET', managed('queued', ''), system()],
      ['POST', managed('failed', '/retry'), system()],
      ['POST', managed('succeeded', '/continue'), system()],
      ['POST', managed('queued', '/cancel'), system()],
      ['POST', '/manage/runs/prune', system(), { olderThan: 1e9 }],
      ['GET', '/manage/workflows', system()],
      ['POST', '/manage/workflows/w/runs', system(202), { input: {} }],
      ['PATCH', '/manage/workflows/w', system(), { enabled: false }],
    ];
    for (const [method, path, expected, body] of table) {
      const statuses = [];
      for (const caller of ['nobody', 'user', 'admin', 'system'])
        statuses.push((await send(caller, method, path.call ? await path(caller) : path, body)).status);
      expect(statuses, `${method} ${path}`).to.eql(expected);
    }
    await until(async () => (await engine.imports.list()).every(({ status }) => status !== 'running'));
  });

  it('says how to authenticate in a 401, and in no other answer', async () => {
    const challenge = async (caller) => {
      const response = await handler(
        new Request('http://localhost/api/v1/manage/runs', { headers: { 'x-caller': caller } }),
      );
      return [response.status, response.headers.get('www-authenticate')];
    };
    expect([await challenge('nobody'), await challenge('user')]).to.eql([
      [401, 'Bearer realm="writegate"'],
      [403, null],
    ]);
  });

  it('serves only introspection without authenticate, and needs authorize with it', async () => {
    handler = createHandler(engine);
    const state = async (path) => (await asUser('GET', `/meta/object/request/state/${path}`)).body;
    expect(await state('status?from=draft')).to.eql({
      object: 'request',
      field: 'status',
      from: 'draft',
      next: ['pending'],
    });
    expect(await state('status')).to.eql({ object: 'request', field: 'status', from: null, next: null });
    expect(
      await Promise.all(
        ['title?from=a', 'status?from=approved', 'status?from=constructor', 'status?from=__proto__'].map(
          async (path) => (await state(path)).next,
        ),
      ),
    ).to.eql([null, [], [], []]);
    expect((await asUser('GET', '/meta/object/request')).body).to.eql(Req);
    for (const path of ['/meta/object/constructor/state/a', '/data/request', '/manage/runs'])
      expect((await asUser('GET', path)).status).to.equal(404);
    expect(await codeOf(() => createHandler(engine, { authenticate }))).to.equal('INVALID_CONFIG');
    expect(await codeOf(() => createHandler(engine, { authenticat: authenticate }))).to.equal(
      'INVALID_CONFIG',
    );
  });

  it('refuses a historical import to all but the system, however it is spelt or placed, and reads no row', async () => {
    const rows = 'these are not rows';
    const attempts = [
      ...[
        'treatAsHistorical',
        'treat_as_historical',
        'TREAT-AS-HISTORICAL',
        'historical',
        'skipStateMachine',
        'preserveAudit',
      ].flatMap((key) => [
        ['', { rows, [key]: true }],
        ['', { rows, options: { context: { [key]: 'yes' } } }],
        [`?${key}=false&${key}=1`, { rows }],
        [`?${key}`, '{ not JSON'],
        ['', { rows }, { [`x-${key}`]: 'true' }],
      ]),
      ['', { rows, runAutomations: false }],
      ['?treatAsHistorical=true', 'status\napproved', { 'content-type': 'text/csv' }],
    ];
    for (const [query, body, headers] of attempts) {
      for (const route of ['import', 'import/jobs'])
        expect(
          outcome(await send('admin', 'POST', `/data/request/${route}${query}`, body, headers)),
        ).to.equal('403 PERMISSION_DENIED');
    }
    expect(await engine.imports.list()).to.eql([]);
    expect(
      (
        await send('system', 'POST', '/data/request/import?treatAsHistorical=true', 'status\napproved', {
          'content-type': 'text/csv',
        })
      ).body.created,
    ).to.equal(1);
    expect(
      outcome(await send('system', 'POST', '/data/request/import', { file: 'fixtures/files/tickets.csv' })),
    ).to.equal('400 INVALID_INPUT');
  });

  it('refuses a query parameter that a route does not use, or that is given twice', async () => {
    const { id } = await engine.insert('request', { status: 'draft' });
    const requests = [
      'POST /data/request?isSystem=true',
      `PATCH /data/request/${id}?skipStateMachine=true`,
      `PATCH /data/request/${id}?expect.status=draft&expect.status=pending`,
      `GET /data/request/${id}?expect.status=draft`,
      `GET /data/request/${id}/history?limit=1`,
      'POST /lifecycle/docs?expect.status=a',
      'GET /meta/object?name=doc',
      'GET /data/import/jobs?status=done',
      'GET /manage/runs?nonsense=1',
      'POST /manage/runs/prune?dryRun=true',
    ];
    for (const line of requests) {
      expect(outcome(await send('system', ...line.split(' '))), line).to.equal('400 INVALID_INPUT');
    }
    expect((await asUser('DELETE', `/data/request/${id}?reasn=a`)).body.error).to.equal(
      'This route has no parameter "reasn". Did you mean "reason"?',
    );
    expect([await db.count('request'), await db.count('doc')]).to.eql([1, 0]);
  });

  it('takes no exemption and no actor from a request, and answers a refusal with its fields', async () => {
    const { id } = (
      await asUser('POST', '/data/request', {
        status: 'draft',
        created_by: 'x',
        closed_at: '2020-01-01T00:00:00Z',
      })
    ).body;
    expect(await engine.get('request', id)).to.include({ created_by: 'u1', closed_at: null });
    const { status, body } = await asUser(
      'PATCH',
      `/data/request/${id}`,
      { status: 'approved' },
      { 'x-skip-state-machine': 'true' },
    );
    expect([status, Object.keys(body), body.fields[0].constraint.allowed]).to.eql([
      400,
      ['error', 'code', 'object', 'fields'],
      ['pending'],
    ]);
    expect(
      outcome(await asUser('PATCH', `/data/request/${id}?expect.status=pending`, { amount: 1 })),
    ).to.equal('409 CONFLICT');
    const doc = (await asUser('POST', '/lifecycle/docs', {})).body.data;
    expect(
      outcome(
        await asUser('POST', `/lifecycle/docs/${doc.id}/fire`, { transition: 'go', actor: SYSTEM_ACTOR }),
      ),
    ).to.equal('400 INVALID_INPUT');
    expect(
      outcome(await asUser('POST', `/lifecycle/docs/${doc.id}/fire`, { transition: 'go', expectVersion: 5 })),
    ).to.equal('409 CONFLICT');
  });

  it('reads and writes only declared fields', async () => {
    await db.knex('request').insert({ id: 'r', secret: 'hidden' });
    const answers = [
      await asUser('GET', '/data/request'),
      await asUser('GET', '/data/request/r'),
      await asUser('PATCH', '/data/request/r', { amount: 1 }),
    ];
    expect(JSON.stringify(answers)).to.not.match(/secret|hidden/);
    const attempts = [
      ['GET', '?secret=hidden'],
      ['POST', '', { secret: 'x' }],
      ['PATCH', '/r', { secret: 'x' }],
      ['POST', '/import', { csv: 'title,secret\na,x' }],
      ['POST', '/import', { rows: [{ a: 'x' }], mapping: { a: 'secret' } }],
    ];
    for (const [method, path, body] of attempts)
      expect((await asUser(method, `/data/request${path}`, body)).status).to.equal(400);
    expect([
      (await asUser('POST', '/data/request/import', { rows: [{ secret: 'x' }] })).body.errors,
      await db.knex('request').pluck('secret'),
    ]).to.eql([1, ['hidden']]);
  });

  it('lets authorize filter lists and counts, decide each imported row, and annotate moves', async () => {
    setHandler(
      ({ actor, action, object, record }) =>
        action === 'import' ||
        (action !== 'fire' &&
          action !== 'recover' &&
          (object.sharingModel !== 'private' || record.owner === actor.id)),
    );
    const records = await engine.insertMany(
      'request',
      range(30).map((i) => ({
        title: `t${i}`,
        status: 'draft',
        amount: i % 2,
        owner: i % 3 ? 'other' : 'u1',
      })),
    );
    const pages = [];
    for (let cursor = ''; cursor !== null;) {
      const { body } = await asUser('GET', `/data/request?amount=0&limit=2${cursor && `&cursor=${cursor}`}`);
      pages.push(body.records.map(({ title }) => title).join());
      cursor = body.nextCursor;
    }
    expect([pages, (await asUser('GET', '/counts/request')).body.states]).to.eql([
      ['t0,t6', 't12,t18', 't24'],
      { status: [{ state: 'draft', count: 10 }] },
    ]);
    for (const [method, path] of [
      ['GET', ''],
      ['GET', '/history'],
      ['GET', '/state/status'],
      ['PATCH', ''],
      ['DELETE', ''],
    ]) {
      expect((await asUser(method, `/data/request/${records[1].id}${path}`)).status).to.equal(403);
    }
    const imported = await asUser('POST', '/data/request/import', {
      writeMode: 'upsert',
      matchFields: ['title'],
      rows: ['t0', 't1'].map((title) => ({ title, owner: 'u1' })),
    });
    expect(imported.body.results.map(({ row, code }) => [row, code])).to.eql([
      [2, 'PERMISSION_DENIED'],
      [1, undefined],
    ]);

    const { id } = await engine.insert('doc', {});
    expect((await asUser('GET', `/lifecycle/docs/${id}`)).body.data.available[0]).to.include({
      name: 'go',
      allowed: false,
    });
    await engine.lifecycles.fire('docs', id, 'go');
    await engine.worker().drain();
    expect((await asUser('GET', `/lifecycle/docs/${id}`)).body.data.history.effectRuns[0]).to.include({
      status: 'succeeded',
      result: null,
    });
    expect(
      JSON.stringify([
        await asUser('GET', `/lifecycle/docs/${id}`),
        await asUser('GET', `/data/doc/${id}/history`),
      ]),
    ).to.not.include('secret');
  });

  it('shows authorize the values as they would be stored, in an import too', async () => {
    setHandler(({ action, record, changes }) => action !== 'write' || (changes ?? record).amount !== 1);
    const { id } = await engine.insert('request', {});
    expect([
      (await asUser('PATCH', `/data/request/${id}`, { amount: '1.0' })).status,
      (await asUser('POST', '/data/request', { amount: '1' })).status,
    ]).to.eql([403, 403]);
    expect(
      (await asUser('POST', '/data/request/import', { csv: 'amount\n1.0' })).body.results[0].code,
    ).to.equal('PERMISSION_DENIED');
  });

  it('asks authorize again if the record changes while it thinks', async () => {
    const { id } = await engine.insert('request', { owner: 'u1' });
    setHandler(
      async ({ record }) => (await db.knex('request').update({ owner: 'other' }), record.owner === 'u1'),
    );
    expect([
      (await asUser('PATCH', `/data/request/${id}`, { amount: 1 })).status,
      (await engine.get('request', id)).amount,
    ]).to.eql([403, null]);
    setHandler(allowUsers);
    expect(
      new Set(
        await Promise.all(
          range(12).map(async (amount) => (await asUser('PATCH', `/data/request/${id}`, { amount })).status),
        ),
      ),
    ).to.eql(new Set([200]));
  });

  it('has limits, and shows no SQL and no stack', async () => {
    const post = async (...args) => outcome(await asUser('POST', '/data/request', ...args));
    expect(await post({ title: 'x'.repeat(1e6) })).to.equal('413 BODY_TOO_LARGE');
    expect(await post(`{"title":${'['.repeat(1e5)}${']'.repeat(1e5)}}`)).to.equal('400 INVALID_INPUT');
    expect(await post('{}', { 'content-type': 'text/plain' })).to.equal('415 UNSUPPORTED_MEDIA_TYPE');
    expect(await post(undefined, { 'content-type': 'text/plain', 'sec-fetch-site': 'cross-site' })).to.equal(
      '403 PERMISSION_DENIED',
    );
    expect(outcome(await asUser('GET', '/data/request?limit=501'))).to.equal('400 INVALID_INPUT');
    const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1e5)) });
    expect(
      (
        await handler(
          new Request('http://localhost/api/v1/data/request/import', {
            method: 'POST',
            headers: { 'x-caller': 'user' },
            body: endless,
            duplex: 'half',
          }),
        )
      ).status,
    ).to.equal(413);
    expect([await post({ title: 'a' }), await post({ title: 'a' })]).to.eql([
      '201 undefined',
      '409 UNIQUE_VIOLATION',
    ]);

    await engine.insert('doc', {});
    setHandler(() => db.knex('no_such_table'));
    expect(await asUser('GET', '/data/doc')).to.eql({
      status: 500,
      body: { error: 'The server could not do this. Its log has the reason.', code: 'INTERNAL_ERROR' },
    });
    expect(db.logged.join()).to.include('no_such_table');
  });

  it('gives no server error for any body, id or query', async () => {
    const { id } = await engine.insert('doc', {});
    const text = fc.oneof(
      fc.string({ unit: 'binary' }),
      fc.constantFrom(id, '\0', '__proto__', 'go', 'upsert', 'title', 'xlsx', ''),
    );
    const keys =
      'id title amount status closed_at rows csv xlsxBase64 format mapping matchFields writeMode timezone encoding transition input requestId expectVersion enabled parameters eventKey olderThan force limit cursor order object name before recordId __proto__'.split(
        ' ',
      );
    const entries = (value) => fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 2 });
    const routes = [
      'GET /data/request',
      'GET /data/request/@',
      'GET /data/doc/@/state/@',
      'POST /data/request',
      'PATCH /data/doc/@',
      'POST /data/request/import',
      'GET /data/import/jobs',
      'GET /data/import/jobs/@',
      'POST /lifecycle/docs/@/fire',
      'GET /manage/runs',
      'POST /manage/runs/@/retry',
      'POST /manage/runs/prune',
      'PATCH /manage/workflows/w',
      'POST /manage/workflows/w/runs',
    ];
    const attempt = async (route, part, query, body, base) => {
      const [method, path] = route.replaceAll('@', encodeURIComponent(part)).split(' ');
      const search = method === 'GET' ? new URLSearchParams(query) : '';
      const answer = await send(
        'system',
        method,
        `${path}?${search}`,
        method === 'GET' ? undefined : { ...base, ...body },
      );
      expect(answer.status, db.logged.at(-1)).to.be.below(500);
    };
    const base = fc.constantFrom({}, { transition: 'go' }, { rows: [{ title: 'a' }] });
    await fc.assert(
      fc.property(
        fc.constantFrom(...routes),
        text,
        entries(text),
        entries(fc.oneof(text, fc.jsonValue({ maxDepth: 2 }))),
        base,
        attempt,
      ),
      { seed: 1, numRuns: 1500 },
    );
  });

  it('mounts in Hono, and in Express with or without a body parser', async () => {
    const post = {
      method: 'POST',
      headers: { 'x-caller': 'user', 'content-type': 'application/json' },
      body: '{"amount":1}',
    };
    const hono = new Hono().all('/api/v1/*', (c) => handler(c.req.raw));
    expect((await hono.request('/api/v1/data/request', post)).status).to.equal(201);

    const mounted = (basePath) =>
      toNodeListener(createHandler(engine, { authenticate, authorize: allowUsers, basePath }));
    const server = express()
      .use('/raw', mounted('/raw'))
      .use(express.json())
      .use('/parsed', mounted('/parsed'))
      .listen(0, '127.0.0.1');
    await once(server, 'listening');
    try {
      for (const base of ['raw', 'parsed']) {
        const response = await fetch(`http://127.0.0.1:${server.address().port}/${base}/data/request`, post);
        expect([response.status, (await response.json()).record.amount]).to.eql([201, 1]);
      }
    } finally {
      server.close();
    }
  });
});
