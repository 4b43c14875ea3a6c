import { Hono } from 'hono';
import {
  createRecord,
  deleteRecord,
  readHistory,
  readMoves,
  readRecord,
  updateRecord,
} from '../operations/records.js';
import type { RecordBody } from '../operations/wire.js';
import { readJson } from './body.js';
import { IDEMPOTENCY_KEY, IF_MATCH, readCreateOptions } from './conditions.js';
import type { Env } from './env.js';
import { answer, etagHeader } from './errors.js';
import { findByName } from './parsed-body.js';
import { EXPECTATIONS, readExpected, takes } from './query.js';

const recordAnswer = (body: RecordBody, status = 200): Response => answer(body, status, etagHeader(body));

export function dataRoutes(): Hono<Env> {
  return new Hono<Env>()
    .post('/:object', takes('reason', IDEMPOTENCY_KEY), async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      const values = await readJson(req.raw, findByName(object));
      return recordAnswer(await createRecord(call, object, values, readCreateOptions(req)), 201);
    })
    .get('/:object/:id', takes(), async ({ req, var: { call } }) =>
      recordAnswer(await readRecord(call, call.object(req.param('object')), req.param('id'))),
    )
    .patch('/:object/:id', takes('reason', EXPECTATIONS, IF_MATCH), async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      const changes = await readJson(req.raw, findByName(object));
      return recordAnswer(await updateRecord(call, object, req.param('id'), changes, readExpected(req)));
    })
    .delete('/:object/:id', takes('reason', EXPECTATIONS, IF_MATCH), async ({ req, var: { call } }) =>
      answer(await deleteRecord(call, call.object(req.param('object')), req.param('id'), readExpected(req))),
    )
    .get('/:object/:id/history', takes(), async ({ req, var: { call } }) =>
      answer(await readHistory(call, call.object(req.param('object')), req.param('id'))),
    )
    .get('/:object/:id/state/:field', takes(), async ({ req, var: { call } }) =>
      answer(await readMoves(call, call.object(req.param('object')), req.param('id'), req.param('field'))),
    );
}
