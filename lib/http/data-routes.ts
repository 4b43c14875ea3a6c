import { Hono } from 'hono';
import { findUnexpectedField } from '../pipeline/expect.js';
import type { ListOptions } from '../records/records.js';
import { compile } from '../rules/compile.js';
import { asState } from '../rules/machines.js';
import { WritegateError, type Problem } from '../schema/errors.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { parsePageSize, readJson } from './body.js';
import { assertDeclared, declaredPart, type Call, type Env, type ObjectNamed } from './call.js';
import { answer } from './errors.js';
import type { CountsBody, PageBody, RecordBody } from './wire.js';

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
  for (
    let scanned = 0, size = Math.min(limit + 1, SCANNED_AT_ONCE);
    scanned < MOST_SCANNED;
    scanned += size, size = SCANNED_AT_ONCE
  ) {
    const page = await call.engine.list(object.name, { where, order, after: last, limit: size });
    for (const record of page) {
      const visible = await call.visible(object, record);
      if (visible && records.length === limit) return { records, last };
      if (visible) records.push(visible);
      last = record[keyOf(object)] as Key;
    }
    if (page.length < size) return { records };
  }
  return { records, last };
}

async function list(call: Call, object: CheckedObject, query: Record<string, string[]>): Promise<PageBody> {
  const repeated = Object.keys(query).find((name) => query[name]!.length > 1);
  if (repeated !== undefined) throw invalidInput(`${show(repeated)} is given more than once.`);
  const {
    limit,
    cursor,
    order = 'asc',
    ...filters
  } = Object.fromEntries(Object.entries(query).map(([name, [value]]) => [name, value!]));
  if (order !== 'asc' && order !== 'desc')
    throw invalidInput(`order must be asc or desc, not ${show(order)}.`);
  const { fields } = compile(object);
  const conditions = Object.entries(filters).map(([given, value]) => {
    const name = given.replace(/^filter\./, '');
    if (!fields.has(name))
      throw invalidInput(`${show(name)} is not a field of ${object.name}.${didYouMean(name, fields.keys())}`);
    return [name, value === '' ? null : value] as const;
  });
  const where = conditions.length > 0 ? Object.fromEntries(conditions) : undefined;
  const after = cursor === undefined ? undefined : Buffer.from(cursor, 'base64url').toString();
  const { records, last } = await scan(call, object, parsePageSize(limit), { where, order, after });
  return {
    object: object.name,
    records,
    nextCursor: last === undefined ? null : Buffer.from(String(last)).toString('base64url'),
  };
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

/** `?expect.status=open` makes a write conditional on what the caller last saw. */
function assertAsSeen(query: Record<string, string>, object: CheckedObject, record: Row): void {
  const given = Object.entries(query).filter(([key]) => key.startsWith('expect.'));
  const expect = Object.fromEntries(given.map(([key, text]) => [key.slice('expect.'.length), text]));
  const field = findUnexpectedField(
    object.name,
    record,
    expect,
    (_, text, value) => text === (asState(value) ?? ''),
  );
  if (field === undefined) return;
  // The stored value is left out, since a caller who may write a record need not be one who may read it.
  throw new WritegateError('CONFLICT', `${field} has changed since the record was read. Read it again.`);
}

export function dataRoutes(named: ObjectNamed): Hono<Env> {
  const written = async (
    call: Call,
    object: CheckedObject,
    record: Row,
    warnings: Problem[],
  ): Promise<RecordBody & { warnings: Problem[] }> => ({
    object: object.name,
    id: record[keyOf(object)] as Key,
    record: await call.visible(object, record),
    warnings,
  });

  return new Hono<Env>()
    .get('/:object', async (c) =>
      answer(await list(c.var.call, named(c.req.param('object')), c.req.queries())),
    )
    .post('/:object', async ({ req, var: { call } }) => {
      const [object, values, warnings] = [
        named(req.param('object')),
        await readJson(req.raw),
        [] as Problem[],
      ];
      await call.allow('write', { object, record: values, operation: 'create' });
      assertDeclared(object, values);
      const record = await call.engine.insert(object.name, values, {
        actor: call.actor,
        onWarning: (warning) => warnings.push(warning),
      });
      return answer(await written(call, object, record, warnings), 201);
    })
    .get('/:object/:id', async ({ req, var: { call } }) => {
      const object = named(req.param('object'));
      const record = await call.record('read', object, req.param('id'));
      return answer({
        object: object.name,
        id: record[keyOf(object)] as Key,
        record: declaredPart(object, record),
      } satisfies RecordBody);
    })
    .patch('/:object/:id', async ({ req, var: { call } }) => {
      const [object, id, changes, warnings] = [
        named(req.param('object')),
        req.param('id'),
        await readJson(req.raw),
        [] as Problem[],
      ];
      const record = await call.change('write', object, id, { operation: 'update', changes }, (expect) => {
        assertDeclared(object, changes);
        assertAsSeen(req.query(), object, expect);
        return call.engine.update(object.name, id, changes, {
          actor: call.actor,
          expect,
          onWarning: (warning) => warnings.push(warning),
        });
      });
      return answer(await written(call, object, record, warnings));
    })
    .delete('/:object/:id', async ({ req, var: { call } }) => {
      const [object, id] = [named(req.param('object')), req.param('id')];
      const record = await call.change('write', object, id, { operation: 'delete' }, (expect) => {
        assertAsSeen(req.query(), object, expect);
        return call.engine.delete(object.name, id, { actor: call.actor, expect });
      });
      return answer({ object: object.name, id: record[keyOf(object)], success: true });
    })
    .get('/:object/:id/history', async ({ req, var: { call } }) => {
      const [object, id] = [named(req.param('object')), req.param('id')];
      const record = await call.record('read', object, id);
      return answer({
        object: object.name,
        id: record[keyOf(object)],
        history: await call.historyFor(object, record, await call.engine.history(object.name, id)),
      });
    })
    .get('/:object/:id/state/:field', async ({ req, var: { call } }) => {
      const [object, { id, field }] = [named(req.param('object')), req.param()];
      const record = await call.record('read', object, id);
      const next = await call.engine.nextStates(object.name, id, field, { actor: call.actor });
      for (const move of next ?? []) {
        if (await call.can('write', { object, record, operation: 'update', changes: { [field]: move.to } }))
          continue;
        Object.assign(move, {
          allowed: false,
          blockers: [{ field, code: 'PERMISSION_DENIED', message: 'You may not make this move.' }],
        });
      }
      return answer({ object: object.name, id: record[keyOf(object)], field, from: record[field], next });
    });
}
