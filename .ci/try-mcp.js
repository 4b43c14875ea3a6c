// Drives `writegate mcp` with the official client. The agent knows no object, field or state but what the tools tell it.
// Pass the CLI's path. A folder for the application is made in the current one.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const cli = resolve(process.argv[2]);
const cwd = resolve('mcp-shop');
mkdirSync(cwd);
copyFileSync(new URL('mcp-shop.js', import.meta.url), `${cwd}/writegate.config.mjs`);
execFileSync(process.execPath, [cli, 'migrate'], { cwd });

async function connect(tenant) {
  const client = new Client({ name: 'agent', version: '1.0.0' });
  const args = [cli, 'mcp', '--write', 'ticket,order', '--actor', JSON.stringify({ id: 'agent', tenant })];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, stderr: 'ignore' }));
  const call = async (name, given) => {
    const { isError, content } = await client.callTool({ name, arguments: given });
    return { isError, ...JSON.parse(content[0].text) };
  };
  return { call, close: () => client.close() };
}

const [agent, stranger] = await Promise.all([connect('acme'), connect('globex')]);

/** Values for some fields, from their definitions. */
const invent = (fields) =>
  Object.fromEntries(
    fields.map(({ name, options: [first = 'Some text'] = [] }) => [name, first.value ?? first]),
  );

/** Every call that would move a record, legal or not. */
function listAttempts({ name: object, machines, lifecycles }, record) {
  const { id } = record;
  const set = (field, states) =>
    states
      .filter((to) => to !== record[field])
      .map((to) => ({ tool: 'update_record', arguments: { object, id, values: { [field]: to } } }));
  return [
    ...machines.flatMap(({ field, transitions }) => set(field, Object.keys(transitions))),
    ...lifecycles.flatMap(({ field, states, transitions }) => [
      ...set(
        field,
        states.map(({ name }) => name),
      ),
      ...transitions.map(({ name }) => ({
        tool: 'fire_transition',
        arguments: { object, id, transition: name },
      })),
    ]),
  ];
}

/** Makes a move with the input that it declares. If it is refused, it is tried once more with what the refusal asks for. */
async function make({ tool, arguments: args, input }) {
  const fields = Object.entries(input ?? {}).map(([name, field]) => ({ name, ...field }));
  const first = await agent.call(tool, input ? { ...args, input: invent(fields) } : args);
  if (!first.isError) return first;
  return agent.call(tool, { ...args, values: { ...args.values, ...invent(first.definitions) } });
}

async function walk(object) {
  const definition = await agent.call('describe', { object });
  const values = invent(definition.fields.filter(({ required }) => required));
  let { id, record, moves } = await agent.call('create_record', { object, values });
  let refused = 0;
  for (;;) {
    const legal = moves.map((move) => JSON.stringify(move.arguments));
    for (const attempt of listAttempts(definition, record)) {
      const outside = await stranger.call(attempt.tool, attempt.arguments);
      assert.deepEqual([outside.code, outside.moves], ['RECORD_NOT_FOUND', undefined]);
      if (legal.includes(JSON.stringify(attempt.arguments))) continue;
      const refusal = await agent.call(attempt.tool, attempt.arguments);
      assert.deepEqual([refusal.isError, refusal.moves], [true, moves]);
      refused++;
    }
    assert.deepEqual((await agent.call('get_record', { object, id })).record, record);
    if (moves.length === 0) break;
    const moved = await make(moves[0]);
    assert.equal(moved.isError, false, moved.error);
    ({ record, moves } = moved);
  }

  assert.equal((await stranger.call('get_record', { object, id })).code, 'RECORD_NOT_FOUND');
  assert.deepEqual((await stranger.call('find_records', { object, where: { tenant: 'acme' } })).records, []);
  assert.ok((await agent.call('update_record', { object, id, values: { tenant: 'globex' } })).isError);
  assert.ok((await agent.call('create_record', { object, values: { ...values, tenant: 'globex' } })).isError);
  assert.deepEqual((await stranger.call('find_records', { object })).records, []);

  const history = (await agent.call('get_record', { object, id })).history.reverse();
  for (const { actorId, via } of history) assert.deepEqual([actorId, via], ['agent', 'mcp']);
  return `${object}: ${history.map(({ to }) => to).join(' > ')}, ${refused} refused`;
}

try {
  const walks = [];
  for (const { name } of (await agent.call('describe', {})).objects) walks.push(await walk(name));
  assert.deepEqual(walks, [
    'ticket: open > working > done, 4 refused',
    'order: new > paid > shipped, 16 refused',
  ]);
  console.log(walks.join('\n'));
} finally {
  await Promise.all([agent.close(), stranger.close()]);
}
