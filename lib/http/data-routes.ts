import { Hono, type HonoRequest } from 'hono';
import type { ListOptions } from '../records/records.js';
import { compile } from '../rules/compile.js';
import { asState } from '../rules/machines.js';
import type { Problem } from '../schema/errors.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { parsePageSize, readJson } from './body.js';
import { assertDeclared, declaredPart, type Call, type Env, type ObjectNamed } from '../operations/call.js';
import { CascadeApprovals } from '../operations/cascade.js';
import { answer } from './errors.js';
import type { CountsBody, PageBody, RecordBody } from '../operations/wire.js';
import { assertAsSeen } from '../operations/expected.js';
import { findByName } from './parsed-body.js';

/** A request's query parameters, by name. */
type Query<T> = Readonly<Record<string, T | undefined>>;

/** How many records one request puts to `authorize`. */
const MOST_SCANNED = 10_000;
const SCANNED_AT_ONCE = 1000;

/** Reads on until `limit` records that the actor may see are found. Gives where to go on from, if there may be more. */
async function scan(
  call: Call,
  object: CheckedObject,
  limit: number,
  { where, order, after }: ListOptions,
): Promise<{ records: Row[]; last?: Key }> {
  const records: Row[] = [];
  let last = after;
  let scanned = 0;
  // One more than the limit tells whether there is another page, if the actor may see them all.
  let size = Math.min(limit + 1, SCANNED_AT_ONCE);
  while (scanned < MOST_SCANNED) {
    const page = await call.engine.list(object.name, { where, order, after: last, limit: size }, call.ctx);
    for (const record of page) {
      const visible = await call.visible(object, record);
      if (visible && records.length === limit) return { records, last };
      if (visible) records.push(visible);
      last = record[keyOf(object)] as Key;
    }
    if (page.length < size) return { records };
    scanned += size;
    size = Math.min(SCANNED_AT_ONCE, MOST_SCANNED - scanned);
  }
  return { records, last };
}

function readSingleValues(query: Query<string[]>): Record<string, string> {
  const repeated = Object.keys(query).find((name) => query[name]!.length > 1);
  if (repeated !== undefined) throw invalidInput(`${show(repeated)} is given more than once.`);
  return Object.fromEntries(Object.entries(query).map(([name, values]) => [name, values![0]!]));
}

/** `status=open` or `filter.status=open` as a `where`. An empty value means null. */
function parseFilters(object: CheckedObject, filters: Record<string, string>): Row | undefined {
  const { fields, computed } = compile(object);
  const conditions = Object.entries(filters).map(([given, value]) => {
    const name = given.replace(/^filter\./, '');
    if (computed.has(name)) {
      throw invalidInput(
        `Records cannot be filtered by ${name}: it is a ${object.fields[name]!.type}, and is not stored.`,
      );
    }
    if (!fields.has(name)) {
      throw invalidInput(`${show(name)} is not a field of ${object.name}.${didYouMean(name, fields.keys())}`);
    }
    return [name, value === '' ? null : value] as const;
  });
  return conditions.length > 0 ? Object.fromEntries(conditions) : undefined;
}

async function list(call: Call, object: CheckedObject, query: Query<string[]>): Promise<PageBody> {
  const { limit, cursor, order = 'asc', ...filters } = readSingleValues(query);
  if (order !== 'asc' && order !== 'desc')
    throw invalidInput(`order must be asc or desc, not ${show(order)}.`);
  const where = parseFilters(object, filters);
  const after = cursor === undefined ? undefined : Buffer.from(cursor, 'base64url').toString();
  const { records, last } = await scan(call, object, parsePageSize(limit), { where, order, after });
  const nextCursor = last === undefined ? null : Buffer.from(String(last)).toString('base64url');
  return { object: object.name, records, nextCursor };
}

/** Counts what the actor may see, so it reads the records, up to a limit. */
export async function counts(call: Call, object: CheckedObject): Promise<CountsBody> {
  const { records, last } = await scan(call, object, MOST_SCANNED, { order: 'desc' });
  const tally = (field: string): CountsBody['states'][string] => {
    const byState = new Map<string | null, number>();
    for (const state of records.map((record) => asState(record[field])))
      byState.set(state, (byState.get(state) ?? 0) + 1);
    return [...byState].map(([state, count]) => ({ state, count }));
  };
  const states = Object.fromEntries(compile(object).stateFields.map((field) => [field, tally(field)]));
  return { object: object.name, total: records.length, complete: last === undefined, states };
}

type WrittenBody = RecordBody & { warnings: Problem[] };

/** How every answer about one record starts. */
function identify(object: CheckedObject, record: Row): { object: string; id: Key } {
  return { object: object.name, id: record[keyOf(object)] as Key };
}

async function describeWritten(
  call: Call,
  object: CheckedObject,
  record: Row,
  warnings: Problem[],
): Promise<WrittenBody> {
  return {
    ...identify(object, record),
    record: await call.visible(object, record),
    warnings: await call.disclosure(object).problems(warnings),
  };
}

async function create(call: Call, object: CheckedObject, request: HonoRequest): Promise<WrittenBody> {
  const values = await readJson(request.raw, findByName(object));
  await call.allow('write', { object, record: values, operation: 'create' });
  assertDeclared(object, values);
  const warnings: Problem[] = [];
  const onWarning = (warning: Problem): number => warnings.push(warning);
  const record = await call.write(object, () =>
    call.engine.insert(object.name, values, { ...call.writeCtx, onWarning }),
  );
  return describeWritten(call, object, record, warnings);
}

async function read(call: Call, object: CheckedObject, id: string): Promise<RecordBody> {
  const record = await call.record('read', object, id);
  const body = { ...identify(object, record), record: declaredPart(object, record) };
  const { computed } = compile(object);
  return computed.size > 0 ? { ...body, computed: [...computed.keys()] } : body;
}

async function update(
  call: Call,
  object: CheckedObject,
  id: string,
  request: HonoRequest,
): Promise<WrittenBody> {
  const changes = await readJson(request.raw, findByName(object));
  const warnings: Problem[] = [];
  const onWarning = (warning: Problem): number => warnings.push(warning);
  const record = await call.change('write', object, id, { operation: 'update', changes }, (expect, seen) => {
    assertDeclared(object, changes);
    assertAsSeen(request.query(), call.compiled(object.name), seen);
    return call.engine.update(object.name, id, changes, { ...call.writeCtx, expect, onWarning });
  });
  return describeWritten(call, object, record, warnings);
}

async function remove(call: Call, object: CheckedObject, id: string, request: HonoRequest): Promise<Row> {
  const approvals = new CascadeApprovals(call);
  const warnings: Problem[] = [];
  const onWarning = (warning: Problem): number => warnings.push(warning);
  const record = await call.change('write', object, id, { operation: 'delete' }, (expect, seen) => {
    assertAsSeen(request.query(), call.compiled(object.name), seen);
    const ctx = { ...call.writeCtx, expect, onWarning, onCascade: approvals.assertApproved };
    return approvals.run(() => call.engine.delete(object.name, id, ctx));
  });
  return {
    ...identify(object, record),
    success: true,
    warnings: await call.disclosure(object).problems(warnings),
  };
}

async function readHistory(call: Call, object: CheckedObject, id: string): Promise<Row> {
  const record = await call.record('read', object, id);
  const entries = await call.engine.history(object.name, id, call.ctx);
  return { ...identify(object, record), history: await call.historyFor(object, record, entries) };
}

/** The moves from a record's state, each put to `authorize` as well as to the rules. */
async function readMoves(call: Call, object: CheckedObject, id: string, field: string): Promise<Row> {
  const record = await call.record('read', object, id);
  const next = await call.engine.nextStates(object.name, id, field, call.ctx);
  for (const move of next ?? []) {
    move.blockers = await call.disclosure(object).problems(move.blockers);
    const changes = { [field]: move.to };
    if (await call.can('write', { object, record, operation: 'update', changes })) continue;
    move.allowed = false;
    move.blockers = [{ field, code: 'PERMISSION_DENIED', message: 'You may not make this move.' }];
  }
  return { ...identify(object, record), field, from: record[field], next };
}

export function dataRoutes(named: ObjectNamed): Hono<Env> {
  return new Hono<Env>()
    .get('/:object', async ({ req, var: { call } }) =>
      answer(await list(call, named(req.param('object')), req.queries())),
    )
    .post('/:object', async ({ req, var: { call } }) =>
      answer(await create(call, named(req.param('object')), req), 201),
    )
    .get('/:object/:id', async ({ req, var: { call } }) =>
      answer(await read(call, named(req.param('object')), req.param('id'))),
    )
    .patch('/:object/:id', async ({ req, var: { call } }) =>
      answer(await update(call, named(req.param('object')), req.param('id'), req)),
    )
    .delete('/:object/:id', async ({ req, var: { call } }) =>
      answer(await remove(call, named(req.param('object')), req.param('id'), req)),
    )
    .get('/:object/:id/history', async ({ req, var: { call } }) =>
      answer(await readHistory(call, named(req.param('object')), req.param('id'))),
    )
    .get('/:object/:id/state/:field', async ({ req, var: { call } }) =>
      answer(await readMoves(call, named(req.param('object')), req.param('id'), req.param('field'))),
    );
}
