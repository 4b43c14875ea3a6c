import { Hono } from 'hono';
import { FORMATS_BY_MEDIA_TYPE, READ_OPTION_TYPES, type ReadOptions } from '../files/options.js';
import type { ImportOptions } from '../load/import-options.js';
import type { ImportReport } from '../load/jobs.js';
import { denied, type Call } from '../operations/call.js';
import type { CheckedObject } from '../schema/object.js';
import { Is, optionsChecker } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { readBytes, readJson, readMediaType, parsePageSize } from './body.js';
import { assertHonoured } from './conditions.js';
import type { Env } from './env.js';
import { answer } from './errors.js';
import { findForImport } from './parsed-body.js';
import { takes } from './query.js';

const LARGEST_IMPORT = 20_000_000;
const FLAGS = ['dryRun', 'atomic', 'treatAsHistorical', 'runAutomations'] as const;

type RequestedKey =
  keyof ReadOptions | (typeof FLAGS)[number] | 'csv' | 'rows' | 'writeMode' | 'matchFields' | 'lookupBy';

/** All that a request may say. A path on the server is not among it. */
const checkImportRequest = optionsChecker<Pick<ImportOptions, RequestedKey> & { xlsxBase64?: string }>(
  'the request',
  {
    ...READ_OPTION_TYPES,
    csv: Is.anything,
    rows: Is.list,
    xlsxBase64: Is.text,
    writeMode: Is.anything,
    matchFields: Is.textList,
    lookupBy: Is.anything,
    dryRun: Is.flag,
    atomic: Is.flag,
    treatAsHistorical: Is.flag,
    runAutomations: Is.flag,
  },
);

/** Whether any key asks for an exemption, however it is spelt and wherever among the options it stands. */
function asksForExemption(entries: Iterable<[string, unknown]>): boolean {
  return [...entries].some(([key, value]) => {
    const name = key.toLowerCase().replace(/[^a-z]/g, '');
    const isOff = value === false || value === 'false' || value === null;
    if (name.endsWith('runautomations')) return isOff;
    if (/historical|skipstatemachine|preserveaudit|skipautomations/.test(name)) return !isOff;
    // The keys inside these two are the caller's columns, and may be named anything.
    if (name === 'rows' || name === 'mapping') return false;
    return typeof value === 'object' && value !== null && asksForExemption(Object.entries(value));
  });
}

function assertNoExemption({ actor }: Call, entries: Iterable<[string, unknown]>): void {
  if (actor.isSystem !== true && asksForExemption(entries)) {
    throw denied('Only the system principal may import as historical, or without automations.');
  }
}

function parseQueryOption(key: string, text: string): unknown {
  if (key === 'matchFields') return text.split(',');
  const isFlag = [...FLAGS, 'allRows'].includes(key) && (text === 'true' || text === 'false');
  return isFlag ? text === 'true' : text;
}

async function readImportOptions(
  call: Call,
  object: CheckedObject,
  request: Request,
): Promise<ImportOptions> {
  await call.allow('import', { object });
  const query = [...new URL(request.url).searchParams].filter(([key]) => key !== 'reason');
  assertNoExemption(call, [...query, ...request.headers]);
  // The body is either the file itself, with the options in the query, or JSON that holds both.
  const mediaType = readMediaType(request);
  const format = Object.hasOwn(FORMATS_BY_MEDIA_TYPE, mediaType)
    ? FORMATS_BY_MEDIA_TYPE[mediaType]
    : undefined;
  const body = format ? { format } : await readJson(request, findForImport(object), LARGEST_IMPORT);
  assertNoExemption(call, Object.entries(body));

  const fromQuery = Object.fromEntries(query.map(([key, text]) => [key, parseQueryOption(key, text)]));
  const { xlsxBase64, ...requested } = checkImportRequest({ ...fromQuery, ...body });
  const permit: ImportOptions['permit'] = async (operation, record, changes) =>
    (await call.can('import', { object, record, operation, changes })) &&
    call.can('write', { object, record, operation, changes });
  // A name would otherwise tell the caller of a record, and its id, that they may not read.
  const mayRead: ImportOptions['mayRead'] = (target, record) => call.can('read', { object: target, record });
  const options = { ...requested, declaredOnly: true, permit, mayRead };
  if (format) return { ...options, bytes: await readBytes(request, LARGEST_IMPORT) };
  if (xlsxBase64 === undefined) return options;
  return { ...options, bytes: Buffer.from(xlsxBase64, 'base64'), format: 'xlsx' };
}

const summarize = (job: ImportReport): Row => ({ ...job, results: undefined });

export function importRoutes(): Hono<Env> {
  /** A job's results quote its rows, so they are for the one who ran it, and for managers. */
  const maySee = async (call: Call, job: ImportReport): Promise<boolean> => {
    const isOwn = job.actorId === String(call.actor.id);
    return call.can(isOwn ? 'import' : 'manage', { object: call.object(job.object) });
  };
  const findPermittedJob = async (call: Call, id: string): Promise<ImportReport> => {
    const job = await call.engine.imports.get(id, call.ctx);
    if (!(await maySee(call, job))) throw denied("You may not see another's import.");
    return job;
  };

  return new Hono<Env>()
    .get('/import/jobs', takes('limit', 'object'), async ({ req, var: { call } }) => {
      const limit = parsePageSize(req.query('limit'));
      const actorId = (await call.can('manage')) ? undefined : String(call.actor.id);
      const jobs: Row[] = [];
      const filter = { object: req.query('object'), actorId, limit };
      for (const job of await call.engine.imports.list(filter, call.ctx)) {
        const isRegistered = call.engine.objects.some(({ name }) => name === job.object);
        if (isRegistered && (await maySee(call, job))) jobs.push(summarize(job));
      }
      return answer({ jobs });
    })
    .get('/import/jobs/:id', takes(), async ({ req, var: { call } }) =>
      answer(summarize(await findPermittedJob(call, req.param('id')))),
    )
    .get('/import/jobs/:id/results', takes(), async ({ req, var: { call } }) =>
      answer(await findPermittedJob(call, req.param('id'))),
    )
    .post('/import/jobs/:id/cancel', takes(), async ({ req, var: { call } }) => {
      await findPermittedJob(call, req.param('id'));
      return answer(summarize(await call.engine.imports.cancel(req.param('id'), call.ctx)));
    })
    .post('/import/jobs/:id/undo', takes('reason'), async ({ req, var: { call } }) => {
      const job = await call.engine.imports.get(req.param('id'), call.ctx);
      await call.allow('undo', { object: call.object(job.object) });
      return answer(await call.engine.imports.undo(req.param('id'), call.writeCtx));
    })
    .post('/:object/import', async ({ req, var: { call } }) => {
      assertHonoured(req);
      const object = call.object(req.param('object'));
      const options = await readImportOptions(call, object, req.raw);
      return answer(await call.engine.imports.run(object.name, options, call.writeCtx));
    })
    .post('/:object/import/jobs', async ({ req, var: { call } }) => {
      assertHonoured(req);
      const object = call.object(req.param('object'));
      const options = await readImportOptions(call, object, req.raw);
      const job = await call.engine.imports.start(object.name, options, call.writeCtx);
      return answer(summarize(job), 202);
    });
}
