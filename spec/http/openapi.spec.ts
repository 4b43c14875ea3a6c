import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect } from 'chai';
import createClient from 'openapi-fetch';
import openapiTS, { astToString } from 'openapi-typescript';
import { createEngine, defineLifecycle, Field, SYSTEM_ACTOR } from 'writegate';
import { allowUsers, createHandler } from 'writegate/http';
import { SandboxProvider } from '../../schemas/payments/sandbox-provider.js';
import config from '../../schemas/writegate.config.js';
import { onEachDatabase } from '../support/databases.js';
import { notes } from '../support/notes-api.js';
import * as program from '../support/openapi-client.js';
import { folder, ROOT, writegate } from '../support/processes.js';
import { Sample, sampleRows } from '../support/samples.js';
import { complaintsAbout } from '../support/typecheck.js';

const BASE = 'http://localhost/api/v1';
const { objects, lifecycles, workflows, instructions } = config;
const serve = (engine) => createHandler(engine, { authenticate: () => SYSTEM_ACTOR, authorize: allowUsers });
const readDocument = async (handler) => (await handler(new Request(`${BASE}/openapi.json`))).json();

async function documentOf(definitions) {
  await using engine = createEngine({ database: ':memory:', objects: [], ...definitions });
  return await readDocument(serve(engine));
}

/** An answer may gain keys in a later release. This release's must have none that its document leaves out. */
const withoutOtherKeys = (document) =>
  JSON.parse(JSON.stringify(document), (key, value) =>
    value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value,
  );

/** A `fetch` that holds each answer to the document, and notes the operations that have succeeded. */
async function watch(handler) {
  const document = withoutOtherKeys(await readDocument(handler));
  const ajv = addFormats(new Ajv2020({ strict: false, formats: { decimal: /^-?\d+(\.\d+)?$/ } }));
  ajv.addSchema(document, 'api');
  const succeeded = new Set();
  async function fetch(request) {
    const asked = new URL(request.url).pathname.slice('/api/v1'.length);
    const method = request.method.toLowerCase();
    const matches = (path) => new RegExp(`^${path.replaceAll(/\{\w+\}/g, '[^/]+')}$`).test(asked);
    const path = [asked, ...Object.keys(document.paths).filter(matches)].find((each) => document.paths[each]);
    const { operationId, responses } = document.paths[path][method];
    const response = await handler(request);
    const described = response.ok ? responses[response.status] : document.components.responses.Failure;
    const schema = JSON.stringify(described.content['application/json'].schema).replaceAll('"#/', '"api#/');
    const isValid = ajv.validate(JSON.parse(schema), await response.clone().json());
    expect(isValid, `${operationId}: ${JSON.stringify(ajv.errors)}`).to.equal(true);
    if (response.ok) succeeded.add(operationId);
    return response;
  }
  return { document, succeeded, api: createClient({ baseUrl: BASE, fetch }) };
}

const odd = defineLifecycle({
  name: 'odd {one}/two',
  object: { name: 'problem', fields: { status: Field.text(), create: Field.number(), note: Field.text() } },
  initial: 'a "b"',
  states: ['a "b"', 'c'],
  transitions: {
    go: {
      from: 'a "b"',
      to: 'c',
      description: 'Goes.',
      accept: ['note'],
      input: { why: Field.text({ required: true }) },
    },
  },
});

describe('The OpenAPI document', () => {
  it('is valid OpenAPI 3.1, also for every field type, odd names and no objects', async () => {
    for (const definitions of [{ objects, lifecycles }, { objects: [Sample] }, { lifecycles: [odd] }, {}]) {
      const validator = new Validator();
      expect([await validator.validate(await documentOf(definitions)), validator.version]).to.eql([
        { valid: true },
        '3.1',
      ]);
    }
  });

  it('is printed by the CLI, which needs no database', async () => {
    const { stdout } = await writegate(['openapi', '--config', 'schemas/writegate.config.ts']);
    expect(JSON.parse(stdout)).to.eql(await documentOf({ objects, lifecycles }));
  });

  it("holds a client to each transition's input", async () => {
    const { paths } = await documentOf({ lifecycles: [odd] });
    const { requestBody } = paths['/lifecycle/odd%20%7Bone%7D%2Ftwo/{id}/fire'].post;
    const [{ description, required, properties }] = requestBody.content['application/json'].schema.oneOf;
    expect([description, required, properties.input]).to.eql([
      'Goes.',
      ['transition', 'input'],
      {
        type: 'object',
        properties: { why: { type: 'string' }, note: { type: ['string', 'null'] } },
        required: ['why'],
        additionalProperties: false,
      },
    ]);
  });

  it('has only the routes of /meta where nothing else is served', async () => {
    await using engine = createEngine({ database: ':memory:', objects, lifecycles });
    const { paths } = await readDocument(createHandler(engine));
    expect(new Set(Object.keys(paths).map((path) => path.split('/')[1]))).to.eql(new Set(['meta']));
  });

  it('names the path at which it was asked for as its server', async () => {
    await using engine = createEngine({ database: ':memory:', objects: [] });
    const urls = [];
    for (const [basePath, path] of [
      ['/x/', '/x'],
      ['', ''],
      ['/:tenant/api', '/acme/api'],
    ]) {
      const response = await createHandler(engine, { basePath })(
        new Request(`http://localhost${path}/openapi.json`),
      );
      urls.push((await response.json()).servers[0].url);
    }
    expect(urls).to.eql(['/x', '/', '/acme/api']);
  });

  it("does not require of a create what its actor's scope sets", async () => {
    const cwd = folder({
      'writegate.config.mjs': `const text = { type: 'text', required: true };
        export default {
          objects: [{ name: 'note', fields: { tenant: text, title: text } }],
          scope: ({ actor }) => (actor.isSystem ? undefined : { tenant: actor.tenant }),
        };`,
    });
    const config = join(cwd, 'writegate.config.mjs');
    const actor = { id: 'ann', tenant: 'acme' };
    const definitions = (await import(config)).default;
    await using engine = createEngine({ database: ':memory:', ...definitions });
    const served = await readDocument(
      createHandler(engine, { authenticate: () => actor, authorize: allowUsers }),
    );
    const { stdout } = await writegate(['openapi', '--config', config, '--actor', JSON.stringify(actor)]);
    expect(JSON.parse(stdout)).to.eql(served);
    const requiredBy = ({ components }) => components.schemas['note.create'].required;
    expect([served, await documentOf(definitions)].map(requiredBy)).to.eql([['title'], ['tenant', 'title']]);
  });

  it('names no route and no parameter that the server does not know', async () => {
    await using engine = createEngine({ database: ':memory:', objects, lifecycles });
    await engine.sync();
    const handler = serve(engine);
    for (const [path, methods] of Object.entries((await readDocument(handler)).paths)) {
      for (const [method, { parameters }] of Object.entries(methods)) {
        const names = parameters.filter((each) => each.in === 'query').map(({ name }) => name);
        for (const query of ['', ...names.map((name) => `?${name}=1`)]) {
          const url = BASE + path.replaceAll(/\{\w+\}/g, '1') + query;
          const { error = '' } = await (
            await handler(new Request(url, { method: method.toUpperCase() }))
          ).json();
          expect(error ?? '', `${method} ${url}`).to.not.match(
            /no such route|no parameter|is not a field of|not a key|cannot be filtered/,
          );
        }
      }
    }
  });

  it('gives a client that compiles, and that refuses mistakes', async () => {
    const types = astToString(await openapiTS(await documentOf({ objects, lifecycles })));
    const client = readFileSync(join(ROOT, 'spec/support/openapi-client.ts'), 'utf8');
    expect(complaintsAbout({ 'api.ts': types, 'client.ts': client })).to.eql([]);
  });
});

onEachDatabase('The answers of the HTTP API', (db) => {
  it('conform to the document, while that client drives the examples', async () => {
    const services = { payments: new SandboxProvider() };
    const engine = await db.engine(objects, { lifecycles, workflows, instructions, services });
    const { api, document, succeeded } = await watch(serve(engine));
    for (const name of ['workTicket', 'billInvoice', 'cancelOrder', 'manage', 'importTickets']) {
      await program[name](api, () => engine.worker().drain());
    }
    await engine.close();

    const operations = Object.values(document.paths).flatMap((methods) => Object.values(methods));
    const wanted = operations.filter(({ tags }) => /^(ticket|lifecycle|writegate)/.test(tags[0]));
    // These give the same answers as a recovery or a job that has been asked for.
    expect(wanted.map(({ operationId }) => operationId).filter((id) => !succeeded.has(id))).to.have.members([
      'lifecycle.orders.retry',
      'lifecycle.orders.continue',
      'writegate.manage.continue',
      'writegate.manage.cancel',
      'writegate.imports.cancel',
    ]);
  });

  it('conform to it for an object that only reports its refusals', async () => {
    const fields = {
      title: Field.text({ required: true }),
      size: Field.select(['s']),
      status: Field.number(),
    };
    const validations = [{ type: 'state_machine', name: 'flow', field: 'status', transitions: { 1: [2] } }];
    const engine = await db.engine([{ name: 'card', enforce: 'report', fields, validations }]);
    const { api } = await watch(serve(engine));
    const { id, record } = (await api.POST('/data/card', { body: { size: 'xl', status: 7 } })).data;
    expect(record).to.include({ title: null, size: 'xl', status: 7 });
    expect((await api.GET(`/data/card/${id}/state/status`)).data.from).to.equal(7);
  });

  it('conform to it when a create is replayed to an actor who may not read', async () => {
    const engine = await db.engine([], { lifecycles: [notes] });
    const authorize = ({ action }) => action !== 'read';
    const { api } = await watch(createHandler(engine, { authenticate: () => ({ id: 'ann' }), authorize }));
    const create = () => api.POST('/lifecycle/notes', { body: {}, headers: { 'idempotency-key': 'k' } });
    expect([await create(), await create()].map(({ data }) => data.data.replayed)).to.eql([false, true]);
  });

  it('conform to it for every field type', async () => {
    const engine = await db.engine([Sample]);
    const rows = await sampleRows(20);
    await engine.insertMany('sample', rows);
    const { api } = await watch(serve(engine));
    expect((await api.GET('/data/sample')).data.records).to.have.length(rows.length);
  });
});
