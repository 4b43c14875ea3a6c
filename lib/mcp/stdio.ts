import { once } from 'node:events';
import { Readable, type Duplex } from 'node:stream';
import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { quoteLongNumbers } from '../files/json.js';
import { LARGEST_BODY } from '../http/body.js';
import type { Actor } from '../schema/actor.js';
import { invalidInput } from '../schema/options.js';
import type { AgentApi } from './agent-api.js';
import { createServer } from './server.js';

const LONGEST_MESSAGE = 10 * LARGEST_BODY;

/** Each message is a line. The SDK would round its long numbers, so they are turned into text first. */
async function* readMessages(channel: Readable): AsyncGenerator<Buffer> {
  let pending = '';
  for await (const chunk of channel.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = pending + lines[0]!;
    pending = lines.pop()!;
    if (pending.length > LONGEST_MESSAGE)
      throw invalidInput(`A message is over ${LONGEST_MESSAGE / 1e6} MB.`);
    for (const line of lines) yield Buffer.from(`${quoteLongNumbers(line)}\n`);
  }
}

/** Serves one client, until it closes the channel or `signal` aborts. */
export async function serveChannel(
  api: AgentApi,
  actor: Actor,
  channel: Duplex,
  signal: AbortSignal,
): Promise<void> {
  const input = Readable.from(readMessages(channel));
  const server = serveStdio(() => createServer(api, actor), {
    transport: new StdioServerTransport(input, channel),
    onerror: (error) => api.engine.logger.warn(`MCP: ${error.message}`),
  });
  try {
    // The transport pauses its input when it gives up on the client.
    await Promise.race([once(input, 'end'), once(input, 'pause'), once(signal, 'abort')]);
  } finally {
    await server.close();
  }
}
