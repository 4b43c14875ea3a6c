import { Hono } from 'hono';
import { runNotFound, type Run } from '../automation/runs/run.js';
import type { Engine } from '../engine.js';
import { lookUp } from '../schema/look-up.js';
import { Is, optionsChecker } from '../schema/options.js';
import { parsePageSize, readJson, required } from './body.js';
import type { Env } from './call.js';
import { answer } from './errors.js';

export const RECOVERIES = '(?:retry|continue|cancel)';

const checkRecoveryBody = optionsChecker<{ force: boolean }>('the body', { force: Is.flag });
const checkPruneBody = optionsChecker<{ olderThan: number }>('the body', {
  olderThan: { expected: 'a number', accepts: Number.isFinite },
});
const checkTriggerBody = optionsChecker<{ input: unknown; eventKey: string }>('the body', {
  input: Is.anything,
  eventKey: Is.anything,
});

export async function recover(
  { runs }: Engine,
  id: string,
  recovery: string,
  request: Request,
): Promise<Run> {
  const options = checkRecoveryBody(await readJson(request));
  return recovery === 'retry' ? runs.retry(id, options) : runs[recovery as 'continue' | 'cancel'](id);
}

export function manageRoutes(engine: Engine): Hono<Env> {
  const { runs, workflows } = engine;
  return new Hono<Env>()
    .use(async (c, next) => {
      await c.var.call.allow('manage');
      await next();
    })
    .get('/runs', async ({ req }) =>
      answer({ data: await runs.list({ ...req.query(), limit: parsePageSize(req.query('limit')) }) }),
    )
    .get('/runs/stats', async () => answer({ data: await runs.stats() }))
    .post('/runs/prune', async ({ req }) => {
      const { olderThan } = checkPruneBody(await readJson(req.raw));
      const options = { olderThan: required(olderThan, 'olderThan') };
      return answer({ data: { pruned: await runs.prune(options) } });
    })
    .get('/runs/:id', async ({ req }) =>
      answer({ data: (await runs.get(req.param('id'))) ?? runNotFound(req.param('id')) }),
    )
    .post(`/runs/:id/:recovery{${RECOVERIES}}`, async ({ req }) =>
      answer({ data: await recover(engine, req.param('id'), req.param('recovery'), req.raw) }),
    )
    .get('/workflows', async () => answer({ data: await workflows.list() }))
    .patch('/workflows/:key', async ({ req }) =>
      answer({ data: await workflows.configure(req.param('key'), await readJson(req.raw)) }),
    )
    .post('/workflows/:key/runs', async ({ req, var: { call } }) => {
      const known = new Map((await workflows.list()).map((state) => [state.key, state]));
      const { key } = lookUp(known, 'workflow', req.param('key'));
      const { input, eventKey } = checkTriggerBody(await readJson(req.raw));
      const triggered = await workflows.trigger(key, input, { eventKey, actor: call.actor });
      return answer({ data: triggered }, triggered.status === 'accepted' ? 202 : 200);
    });
}
