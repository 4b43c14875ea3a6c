// One tenant makes every call and request with another's ids. To learn nothing is to get just the answers that an
// empty database gives.
import { expect } from 'chai';
import { Hono } from 'hono';
import { defineSeed } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { fakeClock, until } from '../support/outcomes.js';
import { asAcme, asRival, asSystem, invoice, openShop, requestsAs } from './support.js';

const anyRow = (query) => query.where('total', 7).orWhere('number', 'secret');
const nextYear = { olderThan: new Date('2031-01-01') };

/** For each call of the engine, the ways in which `ctx` tries it on `their` ids. */
const tryCalls = (engine, their, ctx) => ({
  get: [() => engine.get('invoice', their.invoice, ctx)],
  list: [{}, { where: anyRow }, { search: 'secret' }, { sort: 'total', after: their.invoice }].map(
    (options) => () => engine.list('invoice', options, ctx),
  ),
  count: [() => engine.count('invoice', { where: anyRow }, ctx)],
  stateStats: [() => engine.stateStats('invoice', 'status', ctx)],
  countBy: [() => engine.countBy('invoice', 'number', ctx)],
  history: [their.invoice, their.deleted].map((id) => () => engine.history('invoice', id, ctx)),
  nextStates: [() => engine.nextStates('invoice', their.invoice, 'status', ctx)],
  check: [
    () => engine.check('invoice', their.invoice, { total: 1 }, ctx),
    () => engine.check('invoice', null, { customer: their.customer }, ctx),
  ],
  audit: [() => engine.audit('invoice', ctx), () => engine.withContext(ctx, () => engine.audit('invoice'))],
  renameState: [() => engine.renameState('invoice', 'status', 'draft', 'sent', ctx)],
  plan: [() => engine.withContext(ctx, () => engine.plan())],
  insert: [() => engine.insert('invoice', { customer: their.customer }, ctx)],
  insertMany: [() => engine.insertMany('invoice', [{ copies: [their.customer] }], ctx)],
  update: [() => engine.update('invoice', their.invoice, { total: 1 }, { ...ctx, expect: { total: 0 } })],
  updateMany: [() => engine.updateMany('invoice', anyRow, { total: 1 }, ctx)],
  upsert: [
    () =>
      engine.upsert(
        'invoice',
        [{ tenant_id: 'ACME', number: 'secret' }],
        { on: ['tenant_id', 'number'] },
        ctx,
      ),
  ],
  delete: [() => engine.delete('customer', their.customer, ctx)],
  erase: [their.invoice, their.deleted].map((id) => () => engine.erase('invoice', id, ctx)),
  transaction: [() => engine.transaction(() => engine.get('invoice', their.invoice), ctx)],
  withContext: [() => engine.withContext(ctx, () => engine.get('invoice', their.invoice))],
  // A builder that chooses their rows is refused, as guard.spec.ts shows.
  guard: [() => engine.guard(ctx)('invoice').insert({ customer: their.customer })],
  seed: [
    () =>
      engine.withContext(ctx, () => engine.seed([defineSeed(invoice, { records: [{ id: their.invoice }] })])),
  ],
  'imports.get': [() => engine.imports.get(their.job, ctx)],
  'imports.list': [{}, { object: 'customer' }].map((filter) => () => engine.imports.list(filter, ctx)),
  'imports.cancel': [() => engine.imports.cancel(their.job, ctx)],
  'imports.undo': [() => engine.imports.undo(their.job, ctx)],
  'imports.prune': [() => engine.imports.prune(nextYear, ctx)],
  'imports.run': listImports(their).flatMap((options) => [
    () => engine.imports.run('invoice', { ...options, dryRun: true }, ctx),
    () => engine.imports.run('invoice', options, ctx),
  ]),
  'imports.start': listImports(their).map((options) => async () => {
    const { jobId } = await engine.imports.start('invoice', options, ctx);
    return untilFinished(engine, jobId);
  }),
  'lifecycles.create': [() => engine.lifecycles.create('orders', { tenant_id: 'ACME' }, ctx)],
  'lifecycles.view': [() => engine.lifecycles.view('orders', their.order, ctx.actor)],
  'lifecycles.fire': ['first', 'second'].map(
    (requestId) => () => engine.lifecycles.fire('orders', their.order, 'pay', { ...ctx, requestId }),
  ),
  'lifecycles.countUnarmed': [() => engine.lifecycles.countUnarmed('orders', ctx)],
  'lifecycles.armTimers': [() => engine.lifecycles.armTimers('orders', ctx)],
  'runs.list': [{}, { recordId: their.invoice }, { eventKey: 'theirs' }].map(
    (filter) => () => engine.runs.list(filter, ctx),
  ),
  'runs.stats': [() => engine.runs.stats(ctx)],
  'runs.get': their.runs.map((id) => () => engine.runs.get(id, ctx)),
  'runs.continue': their.runs.map((id) => () => engine.runs.continue(id, ctx)),
  'runs.cancel': their.runs.map((id) => () => engine.runs.cancel(id, ctx)),
  'runs.retry': their.runs.map((id) => () => engine.runs.retry(id, {}, ctx)),
  'runs.prune': [() => engine.runs.prune(nextYear, ctx)],
  'workflows.configure': [() => engine.workflows.configure('review', { enabled: false }, ctx)],
  'workflows.trigger': [
    ...their.runs.map((parentRunId) => () => engine.workflows.trigger('review', {}, { ...ctx, parentRunId })),
    () =>
      engine.workflows
        .trigger('review', {}, { ...ctx, eventKey: 'theirs' })
        .then(() => engine.runs.list({}, ctx)),
  ],
});

/** These are about definitions, or about the process, and take no actor. */
const CALLS_FOR_NO_TENANT = [
  'sync',
  'close',
  'worker',
  'lifecycles.list',
  'workflows.list',
  'workflows.registerInstruction',
];

const listImports = (their) => [
  { rows: [{ customer: their.customer }, { customer: 'secret' }, { copies: ['secret'] }] },
  { rows: [{ id: their.invoice, total: 1 }], writeMode: 'update', matchFields: ['id'] },
  { rows: [{ number: 'secret', total: 1 }], writeMode: 'update', matchFields: ['number'] },
];

async function untilFinished(engine, jobId) {
  await until(async () => (await engine.imports.get(jobId, asSystem)).status !== 'running');
  return engine.imports.get(jobId, asSystem);
}

const RECOVERY = ':recovery{(?:retry|continue|cancel)}';
const recoveriesOf = (their, path) =>
  their.runs.flatMap((id) =>
    ['continue', 'cancel', 'retry'].map((recovery) => [`${path}/${id}/${recovery}`, {}]),
  );

/** For each route, the paths and bodies to send it. */
const listRequests = (their) => ({
  'GET /data/:object': [
    ['/data/invoice'],
    ['/data/invoice?tenant_id=ACME'],
    ['/data/invoice?q=secret&sort=-total&include=next'],
  ],
  'GET /counts/:object': [['/counts/invoice'], ['/counts/invoice?total.gt=0']],
  'GET /stats/:object/:field': [['/stats/invoice/status']],
  'GET /data/:object/:id': [[`/data/invoice/${their.invoice}`]],
  'GET /data/:object/:id/history': [their.invoice, their.deleted].map((id) => [
    `/data/invoice/${id}/history`,
  ]),
  'GET /data/:object/:id/state/:field': [[`/data/invoice/${their.invoice}/state/status`]],
  'POST /data/:object': [['/data/invoice', { customer: their.customer }]],
  'PATCH /data/:object/:id': [[`/data/invoice/${their.invoice}`, { total: 1 }]],
  'DELETE /data/:object/:id': [[`/data/customer/${their.customer}`]],
  'GET /data/import/jobs': [['/data/import/jobs']],
  'GET /data/import/jobs/:id': [[`/data/import/jobs/${their.job}`]],
  'GET /data/import/jobs/:id/results': [[`/data/import/jobs/${their.job}/results`]],
  'POST /data/import/jobs/:id/cancel': [[`/data/import/jobs/${their.job}/cancel`, {}]],
  'POST /data/import/jobs/:id/undo': [[`/data/import/jobs/${their.job}/undo`, {}]],
  'POST /data/:object/import': listImports(their).map((body) => ['/data/invoice/import', body]),
  'POST /data/:object/import/jobs': listImports(their).map((body) => ['/data/invoice/import/jobs', body]),
  'POST /lifecycle/:name': [['/lifecycle/orders', { tenant_id: 'ACME' }]],
  'GET /lifecycle/:name/:id': [[`/lifecycle/orders/${their.order}`]],
  'POST /lifecycle/:name/:id/fire': [
    [`/lifecycle/orders/${their.order}/fire`, { transition: 'pay', requestId: 'first' }],
  ],
  [`POST /lifecycle/:name/:id/runs/:run/${RECOVERY}`]: recoveriesOf(
    their,
    `/lifecycle/orders/${their.order}/runs`,
  ),
  'GET /manage/runs': [['/manage/runs'], [`/manage/runs?recordId=${their.order}`]],
  'GET /manage/runs/stats': [['/manage/runs/stats']],
  'GET /manage/runs/:id': their.runs.map((id) => [`/manage/runs/${id}`]),
  [`POST /manage/runs/:id/${RECOVERY}`]: recoveriesOf(their, '/manage/runs'),
  'POST /manage/runs/prune': [['/manage/runs/prune', { olderThan: 0 }]],
  'PATCH /manage/workflows/:key': [['/manage/workflows/review', { enabled: false }]],
  'POST /manage/workflows/:key/runs': [['/manage/workflows/review/runs', { eventKey: 'theirs' }]],
});

const ROUTES_FOR_NO_TENANT = [
  'GET /lifecycle/:name/lifecycle',
  'GET /manage/workflows',
  'GET /meta/object',
  'GET /meta/objects',
  'GET /meta/object/:name',
  'GET /meta/object/:name/state/:field',
  'GET /meta/lifecycle',
  'GET /openapi.json',
];

function tryRoutes(engine, their, ctx) {
  const send = requestsAs(engine, ctx);
  const toTry = (method, path, body) => async () => {
    const answer = await send(method, path, body);
    expect(answer.body.code).to.not.equal('ROUTE_NOT_FOUND');
    expect(answer.status).to.be.below(500);
    return answer.body.status === 'running' ? untilFinished(engine, answer.body.jobId) : answer;
  };
  const entries = Object.entries(listRequests(their)).map(([route, requests]) => [
    route,
    requests.map(([path, body]) => toTry(route.split(' ')[0], path, body)),
  ]);
  return Object.fromEntries(entries);
}

function listCallNames(api, prefix = '') {
  return Object.entries(api).flatMap(([name, value]) => {
    if (typeof value === 'function') return prefix + name;
    return ['objects', 'logger'].includes(name) ? [] : listCallNames(value, `${name}.`);
  });
}

/** A handler does not show its routes, so they are read from the app that it builds. */
function listRouteNames(engine) {
  const prototype = Object.getPrototypeOf(Hono.prototype);
  const { basePath } = prototype;
  let app;
  prototype.basePath = function (path) {
    return (app = basePath.call(this, path));
  };
  try {
    requestsAs(engine, asAcme);
  } finally {
    prototype.basePath = basePath;
  }
  return app.routes.filter(({ method }) => method !== 'ALL').map(({ method, path }) => `${method} ${path}`);
}

/** Gives the rival records, history, an import job, and runs that have failed, are blocked and are queued. */
async function fill(engine, knex) {
  const { jobId } = await engine.imports.run('customer', { rows: [{ id: 'c', name: 'secret' }] }, asRival);
  await engine.insertMany(
    'invoice',
    [{ id: 'i', number: 'secret', total: 7, customer: 'c' }, { id: 'd' }],
    asRival,
  );
  await engine.delete('invoice', 'd', asRival);
  const { record } = await engine.lifecycles.create('orders', { note: 'secret' }, asRival);
  await engine.lifecycles.fire('orders', record.id, 'pay', { ...asRival, requestId: 'first' });
  await engine.worker().drain();
  await knex('orders').insert({ tenant_id: 'ACME', status: 'open' });
  await engine.workflows.trigger('review', {}, { ...asRival, eventKey: 'theirs' });

  const runs = await engine.runs.list({}, asSystem);
  expect(runs.map(({ status }) => status)).to.have.members([
    'queued',
    'succeeded',
    'failed',
    'failed',
    'failed',
  ]);
  expect(await engine.lifecycles.countUnarmed('orders', asRival)).to.equal(1);
  return {
    customer: 'c',
    invoice: 'i',
    deleted: 'd',
    order: record.id,
    job: jobId,
    runs: runs.map(({ id }) => id),
  };
}

/** What each try gives or throws. The ids that the tries themselves make are left out. */
async function collect(tries) {
  const outcomes = {};
  for (const [name, ways] of Object.entries(tries)) {
    outcomes[name] = [];
    for (const way of ways) {
      const outcome = await Promise.resolve(way()).catch((error) => {
        if (error.name !== 'WritegateError' && error.name !== 'ValidationError') throw error;
        return { ...error, message: error.message };
      });
      outcomes[name].push(JSON.stringify(outcome).replace(/[\da-f]{8}-[\da-f-]{27}/g, 'ID'));
    }
  }
  return outcomes;
}

const OWN_TABLES = ['history', 'runs', 'imports', 'import_steps', 'meta'].map((name) => `writegate_${name}`);

onEachDatabase("A tenant with another's ids", (db) => {
  const open = () => openShop(db, { clock: fakeClock() });
  const readTables = (names) => Promise.all(names.map((name) => db.knex(name)));
  const readRecords = () => readTables(['customer', 'invoice', 'orders']);

  for (const [what, listTries] of [
    ['engine call', tryCalls],
    ['route', tryRoutes],
  ]) {
    it(`learns and changes nothing by any ${what}`, async () => {
      const engine = await open();
      const their = await fill(engine, db.knex);
      const records = await readRecords();
      const before = await readTables(OWN_TABLES);
      const outcomes = await collect(listTries(engine, their, asAcme));
      expect(await readRecords()).to.eql(records);
      // The tenant's own jobs and runs have been added.
      for (const [i, rows] of (await readTables(OWN_TABLES)).entries())
        expect(rows).to.include.deep.members(before[i]);

      await db.reset();
      expect(outcomes).to.eql(await collect(listTries(await open(), their, asAcme)));
    });
  }

  it('has no call or route that these leave untried', async () => {
    const engine = await open();
    const their = { runs: [] };
    const calls = [...Object.keys(tryCalls(engine, their, asAcme)), ...CALLS_FOR_NO_TENANT];
    expect(listCallNames(engine)).to.have.members(calls);
    // A route is listed once for its handler, and once for each middleware.
    expect([...new Set(listRouteNames(engine))]).to.have.members([
      ...Object.keys(listRequests(their)),
      ...ROUTES_FOR_NO_TENANT,
    ]);
  });
});
