// A user's program: it drives the example application through a client that is made from its OpenAPI document.
// `spec/http/openapi.spec.ts` compiles it against the generated types, and then runs it.
import assert from 'node:assert/strict';
import type { Client } from 'openapi-fetch';
import type { components, paths } from './api.js';

type Api = Client<paths>;
const at = <T>(id: T) => ({ params: { path: { id } } });

export async function workTicket(api: Api) {
  const created = await api.POST('/data/ticket', {
    body: { title: 'Jammed', due_on: '2030-01-02' },
    params: { header: { 'Idempotency-Key': 'k' } },
  });
  const { id } = created.data!;
  const { etag } = (await api.GET('/data/ticket/{id}', at(id))).data!;
  const refused = await api.PATCH('/data/ticket/{id}', { ...at(id), body: { status: 'closed' } });
  assert.equal(
    refused.error?.code,
    'VALIDATION_FAILED' satisfies components['schemas']['writegate.ErrorCode'],
  );

  const [move] = (await api.GET('/data/ticket/{id}/state/status', at(id))).data!.next;
  const params = { path: { id }, header: { 'If-Match': etag }, query: { reason: 'Mine' } };
  await api.PATCH('/data/ticket/{id}', { params, body: { status: move.to } });
  assert.equal((await api.PATCH('/data/ticket/{id}', { params, body: { hours: 1 } })).response.status, 412);

  const page = await api.GET('/data/ticket', {
    params: { query: { 'status.in': ['working', 'closed'], q: 'jam', sort: ['-due_on'], include: 'next' } },
  });
  const states: ('open' | 'working' | 'closed')[] = page.data!.records.map(({ status }) => status);
  assert.deepEqual(states, ['working']);
  assert.equal((await api.GET('/counts/ticket', { params: { query: { status: 'open' } } })).data!.total, 0);
  await api.GET('/stats/ticket/status');
  assert.equal((await api.GET('/data/ticket/{id}/history', at(id))).data!.history[1].reason, 'Mine');
  assert.equal((await api.DELETE('/data/ticket/{id}', at(id))).data!.success, true);
}

export async function billInvoice(api: Api) {
  const { id } = (await api.POST('/data/invoice', { body: { name: 'I-1', customer: 'Acme' } })).data!;
  await api.POST('/data/invoice_line', {
    body: { invoice: id, description: 'Ink', price: '9.95', quantity: 2 },
  });
  await api.GET('/data/invoice_line', { params: { query: { include: 'next' } } });
  await api.GET('/data/invoice/{id}', at(id));
  const params = { path: { id }, query: { 'expect.total': '19.90' } };
  const { data } = await api.PATCH('/data/invoice/{id}', { params, body: { status: 'sent' } });
  assert.equal(data!.record!.total satisfies string | null, '19.90');
}

export async function cancelOrder(api: Api) {
  const body = { name: 'Kettle', customer: 'a@example.com', amount: 20 };
  const { id } = (await api.POST('/lifecycle/orders', { body })).data!.data;
  await api.GET('/lifecycle/orders/lifecycle');
  await api.POST('/lifecycle/orders/{id}/fire', { ...at(id), body: { transition: 'pay', dryRun: true } });
  await api.POST('/lifecycle/orders/{id}/fire', { ...at(id), body: { transition: 'pay' } });
  await api.GET('/data/order', { params: { query: { include: 'next' } } });
  const { history, version } = (await api.GET('/lifecycle/orders/{id}', at(id))).data!.data;

  const run = history.effectRuns[0].id;
  await api.POST('/lifecycle/orders/{id}/runs/{run}/cancel', { params: { path: { id, run } } });
  await api.POST('/manage/runs/{id}/retry', { ...at(run), body: { force: true } });
  const { data } = await api.POST('/lifecycle/orders/{id}/fire', {
    ...at(id),
    body: { transition: 'cancel', expectVersion: version },
  });
  assert.equal(data!.data.state, 'cancelled');
}

export async function importTickets(api: Api) {
  const { data } = await api.POST('/data/ticket/import', {
    body: { csv: 'title,status\na,open\nb,closed\n' },
  });
  assert.deepEqual([data!.created, data!.errors], [1, 1]);
  const job = at(data!.jobId!);
  await api.GET('/data/import/jobs');
  await api.GET('/data/import/jobs/{id}', job);
  await api.GET('/data/import/jobs/{id}/results', job);
  assert.equal((await api.POST('/data/import/jobs/{id}/undo', job)).data!.deleted, 1);
  await api.POST('/data/ticket/import/jobs', { body: { rows: [{ title: 'c' }] } });
}

export async function manage(api: Api, drain: () => Promise<unknown>) {
  const [{ key }] = (await api.GET('/manage/workflows')).data!.data;
  await api.POST('/manage/workflows/{key}/runs', {
    params: { path: { key } },
    body: { input: { orderId: 'a', amount: 1 } },
  });
  await drain();
  const [run] = (await api.GET('/manage/runs', { params: { query: { kind: 'workflow' } } })).data!.data;
  await api.GET('/manage/runs/{id}', at(run.id));
  await api.GET('/manage/runs');
  await api.GET('/manage/runs/stats');
  await api.PATCH('/manage/workflows/{key}', { params: { path: { key } }, body: { enabled: false } });
  await api.POST('/manage/runs/prune', { body: { olderThan: 0 } });
  await api.GET('/meta/object');
  await api.GET('/meta/object/{name}', { params: { path: { name: 'ticket' } } });
  await api.GET('/meta/lifecycle');
  const params = { path: { name: 'ticket', field: 'status' }, query: { from: 'open' } };
  assert.deepEqual((await api.GET('/meta/object/{name}/state/{field}', { params })).data!.next, ['working']);
}

/** This is only compiled. */
export async function makeMistakes(api: Api) {
  // @ts-expect-error a misspelt state
  await api.PATCH('/data/ticket/{id}', { ...at(1), body: { status: 'clsed' } });
  // @ts-expect-error a required field is missing
  await api.POST('/data/ticket', { body: {} });
  // @ts-expect-error a transition that is not manual
  await api.POST('/lifecycle/orders/{id}/fire', { ...at(1), body: { transition: 'expire' } });
  // @ts-expect-error a misspelt error code
  return (await api.GET('/data/ticket')).error?.code === 'CONFLCT';
}
