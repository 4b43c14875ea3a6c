import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from 'chai';
import knex from 'knex';
import { createEngine, Field } from 'writegate';
import { createMcpHandler } from 'writegate/mcp';
import { CLI, folder, ROOT, run, writegate } from '../support/processes.js';
import { connect, Ticket } from './support.js';

const INITIALIZE = {
  protocolVersion: '2025-11-25',
  capabilities: {},
  clientInfo: { name: 'spec', version: '1' },
};

describe('MCP over HTTP', () => {
  let db;
  const engineOf = (objects) => createEngine({ knex: db, objects });
  before(() => {
    db = knex({ client: 'better-sqlite3', connection: { filename: ':memory:' }, useNullAsDefault: true });
  });
  after(() => db.destroy());

  for (const mode of ['legacy', { pin: '2026-07-28' }]) {
    it(`lists seven tools for hundreds of objects, and pages those, to a ${mode.pin ?? mode} client`, async () => {
      const objects = Array.from({ length: 150 }, (_, n) => ({
        name: `thing${n}`,
        fields: { a: Field.text() },
      }));
      const { client, call } = await connect(engineOf(objects), { mode });
      const { tools } = await client.listTools();
      expect(
        tools.map(({ name, annotations }) => [name, annotations.readOnlyHint, annotations.destructiveHint]),
      ).to.eql([
        ['describe', true, undefined],
        ['find_records', true, undefined],
        ['get_record', true, undefined],
        ['check_write', true, undefined],
        ['create_record', false, false],
        ['update_record', false, true],
        ['fire_transition', false, true],
      ]);
      const first = await call('describe', {});
      const second = await call('describe', { offset: first.nextOffset });
      expect([...first.objects, ...second.objects].map(({ name }) => name)).to.eql(
        objects.map(({ name }) => name),
      );
    });
  }

  it('bounds an answer that no page can, and says so', async () => {
    const { call } = await connect(engineOf([{ ...Ticket, description: 'x'.repeat(90_000) }]));
    const { cut, description, machines } = await call('describe', { object: 'ticket' });
    expect(cut).to.include('too long');
    expect(description).to.eql({ cut: true, length: 90_000, start: 'x'.repeat(2000) });
    expect(machines).to.eql([{ field: 'status', transitions: Ticket.validations[0].transitions }]);
  });

  it('gives every field of a wide record, with less of each', async () => {
    const each = (value) => Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`text${n}`, value]));
    const engine = engineOf([{ name: 'wide', fields: each(Field.textarea()), systemFields: false }]);
    await engine.sync();
    await engine.insert('wide', { id: 'W', ...each('x'.repeat(3000)) });
    const { call } = await connect(engine);
    const { cut, record } = await call('get_record', { object: 'wide', id: 'W' });
    expect(cut).to.equal(undefined);
    expect(record).to.eql({ id: 'W', ...each({ cut: true, length: 3000, start: 'x'.repeat(125) }) });
  });

  it('answers an unknown object, field or argument with those that there are', async () => {
    const engine = engineOf([{ name: 'note', fields: { text: Field.text() }, systemFields: false }]);
    await engine.sync();
    const { call } = await connect(engine);
    for (const tool of ['describe', 'check_write'])
      expect((await call(tool, { object: 'memo' })).hint).to.equal('The objects are note. See describe.');
    for (const [tool, args] of [
      ['describe', { field: 'body' }],
      ['find_records', { where: { body: 'A' } }],
      ['find_records', { sort: ['-body'] }],
      ['create_record', { values: { body: 'A' } }],
    ])
      expect((await call(tool, { object: 'note', ...args })).hint).to.equal(
        'The fields of note are id, text. See describe.',
      );
    const wordy = { object: 'note', values: {}, reason: 'x'.repeat(2001) };
    expect((await call('create_record', wordy)).error).to.include(
      'reason in the arguments of create_record must be text of at most 2000',
    );
    expect((await call('describe', { name: 'note' })).error).to.equal(
      'describe has no argument "name". It takes object, field, offset.',
    );
  });

  it('describes what is searched, and where a computed value comes from', async () => {
    const summaryOperations = { object: 'line', function: 'count' };
    const { call } = await connect(
      engineOf([
        { name: 'bill', fields: { name: Field.text(), lines: Field.summary({ summaryOperations }) } },
        { name: 'line', fields: { bill: Field.masterDetail('bill') } },
      ]),
    );
    const { searchable, fields } = await call('describe', { object: 'bill' });
    expect(searchable).to.eql(['name']);
    expect(fields.at(-1)).to.eql({ name: 'lines', type: 'summary', summaryOperations, readonly: true });
  });

  it('says that it is read-only', async () => {
    const { client, call } = await connect(engineOf([Ticket]), { write: [] });
    expect(client.getInstructions()).to.include('read-only');
    expect((await client.listTools()).tools.map(({ name }) => name)).to.eql([
      'describe',
      'find_records',
      'get_record',
    ]);
    expect((await call('create_record', { object: 'ticket', values: {} })).error).to.equal(
      'This server is read-only.',
    );
  });

  it('refuses strangers, other sites, forms and large bodies, and keeps no session', async () => {
    const handler = createMcpHandler(engineOf([Ticket]), {
      authenticate: ({ headers }) => (headers.get('authorization') === 'Bearer ann' ? { id: 'ann' } : null),
      authorize: () => true,
      origins: ['https://app.example.com'],
    });
    const message = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: INITIALIZE });
    const usual = {
      authorization: 'Bearer ann',
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
    };
    const post = (headers, body = message) =>
      handler(
        new Request('http://localhost/mcp', { method: 'POST', headers: { ...usual, ...headers }, body }),
      );
    const answers = [
      await post({ origin: 'https://app.example.com' }),
      await post({ authorization: '' }),
      await post({ origin: 'http://localhost' }),
      await post({ 'content-type': 'text/plain' }),
      await post({}, ' '.repeat(1_000_001)),
    ];
    expect(answers.map(({ status }) => status)).to.eql([200, 401, 403, 415, 413]);
    expect(answers[0].headers.get('mcp-session-id')).to.equal(null);
    expect(answers[1].headers.get('www-authenticate')).to.equal('Bearer realm="writegate"');
  });

  it('needs authenticate and authorize', () => {
    expect(() => createMcpHandler(engineOf([Ticket]), { authenticate: () => null })).to.throw(
      'needs authenticate and authorize',
    );
  });
});

describe('writegate mcp', () => {
  const config = `import { writeSync } from 'node:fs';
    console.log('Loading');
    writeSync(1, 'Loaded\\n');
    export default {
      database: 'app.db',
      objects: [{ name: 'bill', fields: { total: { type: 'currency', exact: true, scale: 2 } } }],
      http: { authorize: ({ actor, record }) => actor.id === 'agent' && record.total !== '13.00' },
    };`;
  let cwd;
  before(async () => {
    cwd = folder({ 'writegate.config.mjs': config });
    await writegate(['migrate'], { cwd });
  });

  it('lets the official client walk records to their ends, within its tenant', async () => {
    const { stdout, stderr } = await run(process.execPath, [join(ROOT, '.ci/try-mcp.js'), CLI], { cwd });
    expect(stderr).to.equal('');
    expect(stdout).to.equal(
      'ticket: open > working > done, 4 refused\norder: new > paid > shipped, 16 refused\n',
    );
  });

  it("prints only the protocol, keeps every digit, asks the config's authorize, and ends with its input", async () => {
    const child = spawn(process.execPath, [CLI, 'mcp', '--write', 'bill'], {
      cwd,
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const ask = async (method, params) => {
      child.stdin.write(`{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}\n`);
      return JSON.parse((await lines.next()).value).result.structuredContent;
    };
    const create = (total) =>
      ask('tools/call', `{"name":"create_record","arguments":{"object":"bill","values":{"total":${total}}}}`);
    try {
      await ask('initialize', JSON.stringify(INITIALIZE));
      expect((await create('900719925474099.31')).record).to.include({
        total: '900719925474099.31',
        created_by: 'agent',
      });
      expect((await create('13')).code).to.equal('PERMISSION_DENIED');
    } finally {
      child.stdin.end();
    }
    expect(await once(child, 'exit')).to.eql([0, null]);
  });

  it('leaves no process behind when it is killed during a call that never ends', async () => {
    const stuck = `import { defineLifecycle } from 'writegate';
      const object = { name: 'job', fields: { status: { type: 'select', options: ['new', 'done'] } } };
      const guard = () => new Promise(() => setInterval(() => console.log('Waiting'), 100));
      const transitions = { finish: { from: 'new', to: 'done', guard } };
      export default {
        database: 'app.db',
        objects: [object],
        lifecycles: [defineLifecycle({ name: 'jobs', object, initial: 'new', states: ['new', 'done'], transitions })],
      };`;
    const cwd = folder({ 'writegate.config.mjs': stuck });
    await writegate(['migrate'], { cwd });
    const db = knex({
      client: 'better-sqlite3',
      connection: { filename: join(cwd, 'app.db') },
      useNullAsDefault: true,
    });
    await db('job').insert({ id: 'J', status: 'new', status_version: 1 });
    await db.destroy();
    const child = spawn(process.execPath, [CLI, 'mcp', '--write', 'job'], { cwd });
    const send = (id, method, params) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    send(1, 'initialize', INITIALIZE);
    send(2, 'tools/call', {
      name: 'fire_transition',
      arguments: { object: 'job', id: 'J', transition: 'finish' },
    });
    let last;
    // The server shares this pipe, so it ends only when both processes have.
    for await (last of createInterface(child.stderr)) if (last === 'Waiting') child.kill('SIGKILL');
    expect(last).to.include('The client has gone, and a call has not ended.');
  });

  it('refuses a misspelt object, and the system', async () => {
    const misspelt = await writegate(['mcp', '--write', 'bil'], { cwd });
    expect(misspelt).to.include({ code: 2, stdout: '' });
    expect(misspelt.stderr).to.include('There is no object "bil"');
    const system = await writegate(['mcp', '--actor', '{"id":"x","isSystem":true}'], { cwd });
    expect(system).to.eql({ code: 2, stdout: '', stderr: 'writegate: An agent cannot act as the system.\n' });
  });
});
