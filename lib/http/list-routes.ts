import { Hono } from 'hono';
import type { Call } from '../operations/call.js';
import { countRecords, readStateStats } from '../operations/counts.js';
import { listRecords, type ListRequest } from '../operations/lists.js';
import type { CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { show } from '../schema/wording.js';
import { parsePageSize } from './body.js';
import type { Env } from './env.js';
import { answer } from './errors.js';
import { parseSelection } from './filters.js';
import { readQuery } from './query.js';

function parseListRequest(call: Call, object: CheckedObject, query: Record<string, string>): ListRequest {
  const { limit, cursor, order, sort, include, ...filters } = query;
  if (order !== undefined && order !== 'asc' && order !== 'desc')
    throw invalidInput(`order must be asc or desc, not ${show(order)}.`);
  if (include !== undefined && include !== 'next')
    throw invalidInput(`include must be next, not ${show(include)}.`);
  return {
    ...parseSelection(call, object, filters),
    sort: sort?.split(','),
    order,
    cursor,
    include,
    limit: parsePageSize(limit),
  };
}

function parseLongest(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text)) return Number(text);
  throw invalidInput(`longest must be a whole number, not ${show(text)}.`);
}

export function listRoutes(): Hono<Env> {
  return new Hono<Env>()
    .get('/data/:object', async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      return answer(await listRecords(call, object, parseListRequest(call, object, readQuery(req))));
    })
    .get('/counts/:object', async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      return answer(await countRecords(call, object, parseSelection(call, object, readQuery(req))));
    })
    .get('/stats/:object/:field', async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      const { longest, ...filters } = readQuery(req);
      const request = { ...parseSelection(call, object, filters), longest: parseLongest(longest) };
      return answer(await readStateStats(call, object, req.param('field'), request));
    });
}
