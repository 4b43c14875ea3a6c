import { Hono } from 'hono';
import {
  createRecord,
  deleteRecord,
  readHistory,
  readMoves,
  readRecord,
  updateRecord,
} from '../operations/records.js';
import { readJson } from './body.js';
import type { Env } from './env.js';
import { answer } from './errors.js';
import { findByName } from './parsed-body.js';
import { EXPECTATIONS, readExpected, takes } from './query.js';

export function dataRoutes(): Hono<Env> {
  return new Hono<Env>()
    .post('/:object', takes('reason'), async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      return answer(await createRecord(call, object, await readJson(req.raw, findByName(object))), 201);
    })
    .get('/:object/:id', takes(), async ({ req, var: { call } }) =>
      answer(await readRecord(call, call.object(req.param('object')), req.param('id'))),
    )
    .patch('/:object/:id', takes('reason', EXPECTATIONS), async ({ req, var: { call } }) => {
      const object = call.object(req.param('object'));
      const changes = await readJson(req.raw, findByName(object));
      return answer(await updateRecord(call, object, req.param('id'), changes, readExpected(req)));
    })
    .delete('/:object/:id', takes('reason', EXPECTATIONS), async ({ req, var: { call } }) =>
      answer(await deleteRecord(call, call.object(req.param('object')), req.param('id'), readExpected(req))),
    )
    .get('/:object/:id/history', takes(), async ({ req, var: { call } }) =>
      answer(await readHistory(call, call.object(req.param('object')), req.param('id'))),
    )
    .get('/:object/:id/state/:field', takes(), async ({ req, var: { call } }) =>
      answer(await readMoves(call, call.object(req.param('object')), req.param('id'), req.param('field'))),
    );
}
