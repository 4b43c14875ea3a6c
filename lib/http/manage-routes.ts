import { Hono } from 'hono';
import { runNotFound, type Run } from '../automation/runs/run.js';
import type { Engine } from '../engine.js';
import type { Call } from '../operations/call.js';
import { lookUp } from '../schema/look-up.js';
import { Is, optionsChecker } from '../schema/options.js';
import { parsePageSize, readJson, required } from './body.js';
import type { Env } from './env.js';
import { answer } from './errors.js';
import { readQuery, takes } from './query.js';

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
  { engine: { runs }, ctx }: Call,
  id: string,
  recovery: string,
  request: Request,
): Promise<Run> {
  const options = checkRecoveryBody(await readJson(request));
  return recovery === 'retry'
    ? runs.retry(id, options, ctx)
    : runs[recovery as 'continue' | 'cancel'](id, ctx);
}

export function manageRoutes(engine: Engine): Hono<Env> {
  const { runs, workflows } = engine;
  return new Hono<Env>()
    .use(async (c, next) => {
      await c.var.call.allow('manage');
      await next();
    })
    .get('/runs', async ({ req, var: { call } }) =>
      answer({
        data: await runs.list({ ...readQuery(req), limit: parsePageSize(req.query('limit')) }, call.ctx),
      }),
    )
    .get('/runs/stats', takes(), async ({ var: { call } }) => answer({ data: await runs.stats(call.ctx) }))
    .post('/runs/prune', takes(), async ({ req, var: { call } }) => {
      const { olderThan } = checkPruneBody(await readJson(req.raw));
      const options = { olderThan: required(olderThan, 'olderThan') };
      return answer({ data: { pruned: await runs.prune(options, call.ctx) } });
    })
    .get('/runs/:id', takes(), async ({ req, var: { call } }) =>
      answer({ data: (await runs.get(req.param('id'), call.ctx)) ?? runNotFound(req.param('id')) }),
    )
    .post(`/runs/:id/:recovery{${RECOVERIES}}`, takes(), async ({ req, var: { call } }) =>
      answer({ data: await recover(call, req.param('id'), req.param('recovery'), req.raw) }),
    )
    .get('/workflows', takes(), async () => answer({ data: await workflows.list() }))
    .patch('/workflows/:key', takes(), async ({ req, var: { call } }) =>
      answer({ data: await workflows.configure(req.param('key'), await readJson(req.raw), call.ctx) }),
    )
    .post('/workflows/:key/runs', takes(), async ({ req, var: { call } }) => {
      const known = new Map((await workflows.list()).map((state) => [state.key, state]));
      const { key } = lookUp(known, 'workflow', req.param('key'));
      const { input, eventKey } = checkTriggerBody(await readJson(req.raw));
      const triggered = await workflows.trigger(key, input, { eventKey, actor: call.actor });
      return answer({ data: triggered }, triggered.status === 'accepted' ? 202 : 200);
    });
}
