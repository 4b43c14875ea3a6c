import { Hono } from 'hono';
import { runNotFound } from '../automation/runs/run.js';
import {
  createInLifecycle,
  fireTransition,
  objectOf,
  readView,
  type FireRequest,
} from '../operations/lifecycles.js';
import { toInputObject } from '../schema/input-object.js';
import { keyOf } from '../schema/object.js';
import { Is, optionsChecker } from '../schema/options.js';
import { readJson, required } from './body.js';
import { IDEMPOTENCY_KEY, IF_MATCH, readCreateOptions, readRequestId } from './conditions.js';
import type { Env } from './env.js';
import { answer, etagHeader } from './errors.js';
import { recover, RECOVERIES } from './manage-routes.js';
import { assertDigitsKept, findByName } from './parsed-body.js';
import { EXPECTATIONS, readExpected, takes } from './query.js';

const checkFireBody = optionsChecker<FireRequest>('the body', {
  transition: Is.text,
  input: Is.anything,
  requestId: Is.anything,
  expectVersion: { expected: 'a whole number', accepts: Number.isInteger },
  dryRun: Is.flag,
});

const viewAnswer = (data: { etag?: string }, status = 200): Response =>
  answer({ data }, status, etagHeader(data));

export function lifecycleRoutes(): Hono<Env> {
  return new Hono<Env>()
    .get('/:name/lifecycle', takes(), ({ req, var: { call } }) =>
      answer({ data: call.lifecycle(req.param('name')) }),
    )
    .post('/:name', takes('reason', IDEMPOTENCY_KEY), async ({ req, var: { call } }) => {
      const name = req.param('name');
      const values = await readJson(req.raw, findByName(objectOf(call, name)));
      return viewAnswer(await createInLifecycle(call, name, values, readCreateOptions(req)), 201);
    })
    .get('/:name/:id', takes(), async ({ req, var: { call } }) =>
      viewAnswer(await readView(call, req.param('name'), req.param('id'))),
    )
    .post(
      '/:name/:id/fire',
      takes('reason', EXPECTATIONS, IF_MATCH, IDEMPOTENCY_KEY),
      async ({ req, var: { call } }) => {
        const { name, id } = req.param();
        const body = checkFireBody(await readJson(req.raw, findByName(objectOf(call, name))));
        const declared = call
          .lifecycle(name)
          .transitions.find((each) => each.name === body.transition)?.input;
        if (declared) assertDigitsKept(req.raw, findByName(toInputObject(declared)));
        const request = {
          ...body,
          transition: required(body.transition, 'transition'),
          requestId: readRequestId(req, body.requestId),
        };
        return viewAnswer(await fireTransition(call, name, id, request, readExpected(req)));
      },
    )
    .post(`/:name/:id/runs/:run/:recovery{${RECOVERIES}}`, takes(), async ({ req, var: { call } }) => {
      const { name, id, run: runId, recovery } = req.param();
      const object = objectOf(call, name);
      const record = await call.record('recover', object, id);
      const run = await call.engine.runs.get(runId, call.ctx);
      if (run?.object !== object.name || run.recordId !== String(record[keyOf(object)])) runNotFound(runId);
      return answer({ data: await recover(call, runId, recovery, req.raw) });
    });
}
