import { Hono } from 'hono';
import { READ_OPTION_TYPES, type ReadOptions } from '../files/options.js';
import type { ImportOptions } from '../load/import-options.js';
import type { ImportReport } from '../load/jobs.js';
import type { CheckedObject } from '../schema/object.js';
import { Is, optionsChecker } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { readBytes, readJson, readMediaType, parsePageSize } from './body.js';
import { denied, type Call, type Env, type ObjectNamed } from './call.js';
import { answer } from './errors.js';

const LARGEST_IMPORT = 20_000_000;
const FLAGS = ['dryRun', 'atomic', 'treatAsHistorical', 'runAutomations'] as const;
const FORMATS: Record<string, ImportOptions['format']> = {
  'text/csv': 'csv',
  'text/tab-separated-values': 'tsv',
  'application/x-ndjson': 'jsonl',
  'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet': 'xlsx',
};

type RequestedKey = keyof ReadOptions | (typeof FLAGS)[number] | 'csv' | 'rows' | 'writeMode' | 'matchFields';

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
    return (
      name !== 'rows' &&
      name !== 'mapping' &&
      typeof value === 'object' &&
      value !== null &&
      asksForExemption(Object.entries(value))
    );
  });
}

async function readImportOptions(
  call: Call,
  object: CheckedObject,
  request: Request,
): Promise<ImportOptions> {
  const assertNoExemption = (entries: Iterable<[string, unknown]>): void => {
    if (call.actor.isSystem !== true && asksForExemption(entries))
      throw denied('Only the system principal may import as historical, or without automations.');
  };
  await call.allow('import', { object });
  const query = [...new URL(request.url).searchParams];
  assertNoExemption([...query, ...request.headers]);
  const format = Object.hasOwn(FORMATS, readMediaType(request)) ? FORMATS[readMediaType(request)] : undefined;
  const body = format ? { format } : await readJson(request, LARGEST_IMPORT);
  assertNoExemption(Object.entries(body));

  const typed = (key: string, text: string): unknown =>
    key === 'matchFields'
      ? text.split(',')
      : FLAGS.some((flag) => flag === key) && /^(true|false)$/.test(text)
        ? text === 'true'
        : text;
  const given: Row = { ...Object.fromEntries(query.map(([key, text]) => [key, typed(key, text)])), ...body };
  const { xlsxBase64, ...options } = checkImportRequest(given);
  const upload = format
    ? { bytes: await readBytes(request, LARGEST_IMPORT) }
    : xlsxBase64 !== undefined && { bytes: Buffer.from(xlsxBase64, 'base64'), format: 'xlsx' as const };
  const permit: ImportOptions['permit'] = async (operation, record, changes) =>
    (await call.can('import', { object, record, operation, changes })) &&
    call.can('write', { object, record, operation, changes });
  return { ...options, ...upload, declaredOnly: true, permit };
}

export function importRoutes(named: ObjectNamed): Hono<Env> {
  /** A job's results quote its rows, so they are for the one who ran it, and for managers. */
  const maySee = async (call: Call, job: ImportReport): Promise<boolean> =>
    job.actorId === String(call.actor.id)
      ? call.can('import', { object: named(job.object) })
      : call.can('manage', { object: named(job.object) });
  const findPermittedJob = async (call: Call, id: string): Promise<ImportReport> => {
    const job = await call.engine.imports.get(id);
    if (!(await maySee(call, job))) throw denied("You may not see another's import.");
    return job;
  };
  const summary = (job: ImportReport): Row => ({ ...job, results: undefined });

  return new Hono<Env>()
    .get('/import/jobs', async ({ req, var: { call } }) => {
      const [limit, jobs] = [parsePageSize(req.query('limit')), [] as Row[]];
      const known = (job: ImportReport): boolean =>
        call.engine.objects.some(({ name }) => name === job.object);
      const actorId = (await call.can('manage')) ? undefined : String(call.actor.id);
      for (const job of await call.engine.imports.list({ object: req.query('object'), actorId, limit })) {
        if (known(job) && (await maySee(call, job))) jobs.push(summary(job));
      }
      return answer({ jobs });
    })
    .get('/import/jobs/:id', async (c) =>
      answer(summary(await findPermittedJob(c.var.call, c.req.param('id')))),
    )
    .get('/import/jobs/:id/results', async (c) =>
      answer(await findPermittedJob(c.var.call, c.req.param('id'))),
    )
    .post('/import/jobs/:id/cancel', async ({ req, var: { call } }) => {
      await findPermittedJob(call, req.param('id'));
      return answer(summary(await call.engine.imports.cancel(req.param('id'))));
    })
    .post('/import/jobs/:id/undo', async ({ req, var: { call } }) => {
      await call.allow('undo', { object: named((await call.engine.imports.get(req.param('id'))).object) });
      return answer(await call.engine.imports.undo(req.param('id'), { actor: call.actor }));
    })
    .post('/:object/import', async ({ req, var: { call } }) => {
      const object = named(req.param('object'));
      return answer(
        await call.engine.imports.run(object.name, await readImportOptions(call, object, req.raw), {
          actor: call.actor,
        }),
      );
    })
    .post('/:object/import/jobs', async ({ req, var: { call } }) => {
      const object = named(req.param('object'));
      return answer(
        summary(
          await call.engine.imports.start(object.name, await readImportOptions(call, object, req.raw), {
            actor: call.actor,
          }),
        ),
        202,
      );
    });
}
