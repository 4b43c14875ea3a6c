import { Hono } from 'hono';
import { runNotFound } from '../automation/runs/run.js';
import type { Engine } from '../engine.js';
import { hasCode } from '../schema/errors.js';
import { lookUp } from '../schema/look-up.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import { Is, optionsChecker } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { readJson, required } from './body.js';
import {
  assertDeclared,
  declaredPart,
  denied,
  type Call,
  type Env,
  type ObjectNamed,
} from '../operations/call.js';
import { answer } from './errors.js';
import { findConflict } from '../operations/expected.js';
import { recover, RECOVERIES } from './manage-routes.js';
import type { View } from '../operations/wire.js';
import { findByName } from './parsed-body.js';

interface FireBody {
  transition: string;
  input?: Row;
  requestId?: string;
  expectVersion?: number;
}

/** A request that finds its record changed may still be a replay. With this version, it can be nothing else. */
const NO_VERSION = -1;

const checkFireBody = optionsChecker<FireBody>('the body', {
  transition: Is.text,
  input: Is.anything,
  requestId: Is.anything,
  expectVersion: { expected: 'a whole number', accepts: Number.isInteger },
});

/** A record's view as the actor may see it, or undefined. */
async function readPermittedView(
  call: Call,
  name: string,
  object: CheckedObject,
  id: Key,
): Promise<View | undefined> {
  const view = await call.engine.lifecycles.view(name, id, call.actor);
  const { record, available, history } = view;
  if (!(await call.can('read', { object, record }))) return undefined;
  for (const move of available) {
    move.blockers = await call.disclosure(object).problems(move.blockers);
    if (await call.can('fire', { object, record, transition: move.name })) continue;
    move.allowed = false;
    move.blockers = [{ field: '_record', code: 'PERMISSION_DENIED', message: 'You may not do this.' }];
  }
  // What a handler gave may be a secret of the application's.
  if (!(await call.can('recover', { object, record })))
    for (const run of history.effectRuns) run.result = null;
  history.transitions = await call.historyFor(object, record, history.transitions);
  return { ...view, record: declaredPart(object, record) };
}

/** A write that has taken its record out of the actor's scope, as a soft delete does, has still succeeded. */
async function readViewAfterWrite(
  call: Call,
  name: string,
  object: CheckedObject,
  id: Key,
): Promise<View | undefined> {
  try {
    return await readPermittedView(call, name, object, id);
  } catch (error) {
    if (hasCode(error, 'RECORD_NOT_FOUND')) return undefined;
    throw error;
  }
}

export function lifecycleRoutes(engine: Engine, named: ObjectNamed): Hono<Env> {
  const outlines = new Map(engine.lifecycles.list().map((outline) => [outline.name, outline]));
  const findObject = (name: string): CheckedObject => named(lookUp(outlines, 'lifecycle', name).object);

  return new Hono<Env>()
    .get('/:name/lifecycle', (c) => answer({ data: lookUp(outlines, 'lifecycle', c.req.param('name')) }))
    .post('/:name', async ({ req, var: { call } }) => {
      const name = req.param('name');
      const object = findObject(name);
      const values = await readJson(req.raw, findByName(object));
      await call.allow('write', { object, record: values, operation: 'create' });
      assertDeclared(object, values);
      const { record, version } = await call.write(object, () =>
        engine.lifecycles.create(name, values, call.writeCtx),
      );
      const id = record[keyOf(object)] as Key;
      return answer({ data: { id, version, ...(await readViewAfterWrite(call, name, object, id)) } }, 201);
    })
    .get('/:name/:id', async ({ req, var: { call } }) => {
      const { name, id } = req.param();
      const data = await readPermittedView(call, name, findObject(name), id);
      if (!data) throw denied('You may not read this.');
      return answer({ data });
    })
    .post('/:name/:id/fire', async ({ req, var: { call } }) => {
      const { name, id } = req.param();
      const object = findObject(name);
      const body = checkFireBody(await readJson(req.raw, findByName(object)));
      const { input, requestId, expectVersion } = body;
      const transition = required(body.transition, 'transition');
      const { version, replayed } = await call.change('fire', object, id, { transition }, (values, seen) => {
        const conflict = findConflict(req.query(), call.compiled(object.name), seen);
        const expect = { version: conflict ? NO_VERSION : expectVersion, values };
        return engine.lifecycles
          .fire(name, id, transition, { ...call.writeCtx, input, requestId, expect, manual: true })
          .catch((error: unknown) => {
            throw conflict && hasCode(error, 'CONFLICT') ? conflict : error;
          });
      });
      return answer({ data: { version, ...(await readViewAfterWrite(call, name, object, id)), replayed } });
    })
    .post(`/:name/:id/runs/:run/:recovery{${RECOVERIES}}`, async ({ req, var: { call } }) => {
      const { name, id, run: runId, recovery } = req.param();
      const object = findObject(name);
      const record = await call.record('recover', object, id);
      const run = await engine.runs.get(runId, call.ctx);
      if (run?.object !== object.name || run.recordId !== String(record[keyOf(object)])) runNotFound(runId);
      return answer({ data: await recover(call, runId, recovery, req.raw) });
    });
}
