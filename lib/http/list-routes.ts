import { Hono } from 'hono';
import { countRecords, listRecords, type ListRequest } from '../operations/lists.js';
import { compile } from '../rules/compile.js';
import type { CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { parsePageSize } from './body.js';
import type { Env } from './env.js';
import { answer } from './errors.js';
import { readQuery, takes } from './query.js';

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

function parseListRequest(object: CheckedObject, query: Record<string, string>): ListRequest {
  const { limit, cursor, order = 'asc', ...filters } = query;
  if (order !== 'asc' && order !== 'desc')
    throw invalidInput(`order must be asc or desc, not ${show(order)}.`);
  return { where: parseFilters(object, filters), order, cursor, limit: parsePageSize(limit) };
}

export function listRoutes(): Hono<Env> {
  return new Hono<Env>()
    .get('/data/:object', async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      return answer(await listRecords(call, object, parseListRequest(object, readQuery(req))));
    })
    .get('/counts/:object', takes(), async ({ req, var: { call } }) =>
      answer(await countRecords(call, call.object(req.param('object')))),
    );
}
