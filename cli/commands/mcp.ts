import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { Option, type Command } from 'commander';
import { allowUsers } from '../../lib/operations/access.js';
import { SYSTEM_ACTOR, type Actor } from '../../lib/schema/actor.js';
import { invalidInput } from '../../lib/schema/options.js';
import { withEngine } from '../database.js';
import { actorOption, command, type Common } from '../options.js';
import { interruption, warn } from '../output.js';

interface McpOptions extends Common {
  readonly actor?: Actor;
  readonly write?: string[];
  readonly relayed?: boolean;
}

const CHANNEL_FD = 3;
/** How long a call may still run once the client has gone. */
const GRACE_MS = 3000;

const collectNames = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(',').map((name) => name.trim()),
];

/**
 * Runs the command again in a process whose stdout is our stderr, and passes the protocol to it on a channel of its
 * own. Replacing `console.log` would not do, since a logger such as pino writes straight to the file descriptor.
 */
async function relay(): Promise<void> {
  const [main, name, ...args] = process.argv.slice(1) as [string, string, ...string[]];
  const child = spawn(process.execPath, [...process.execArgv, main, name, '--relayed', ...args], {
    stdio: ['ignore', process.stderr, process.stderr, 'pipe'],
  });
  const channel = child.stdio[CHANNEL_FD] as Duplex;
  // A server that could not start has said why, and its exit code is passed on.
  channel.on('error', () => undefined);
  process.stdin.pipe(channel).pipe(process.stdout);
  interruption().addEventListener('abort', () => channel.end());
  // A second signal ends this process at once.
  process.on('exit', () => child.kill('SIGKILL'));
  const [code] = (await once(child, 'close')) as [number | null];
  process.exitCode = code ?? 1;
}

/** A call that never ends would keep its locks, in a process that the client does not know of and so cannot kill. */
function abandonCalls(): never {
  warn('The client has gone, and a call has not ended. What it has not committed is rolled back.');
  process.exit(1);
}

async function serve(options: McpOptions): Promise<void> {
  const { actor = { id: 'agent' }, write = [] } = options;
  if (actor.isSystem || actor.id === SYSTEM_ACTOR.id)
    throw invalidInput('An agent cannot act as the system.');
  await withEngine(options, 'refuse', async (engine, config) => {
    const { AgentApi } = await import('../../lib/mcp/agent-api.js');
    const { serveChannel } = await import('../../lib/mcp/stdio.js');
    const api = new AgentApi(engine, config.http?.authorize ?? allowUsers, write);
    try {
      await serveChannel(api, actor, new Socket({ fd: CHANNEL_FD }), interruption());
    } finally {
      setTimeout(abandonCalls, GRACE_MS);
    }
  });
}

export function mcp(program: Command): void {
  command(program, 'mcp', 'give an AI agent tools for the records, by MCP over stdio', 'database')
    .option('--write <objects>', 'the objects that it may write, such as a,b (default: none)', collectNames)
    .addOption(actorOption('who it acts as, in place of "agent"'))
    .addOption(new Option('--relayed').hideHelp())
    .action((options: McpOptions) => (options.relayed ? serve(options) : relay()));
}
