import { once } from 'node:events';
import { Option, type Command } from 'commander';
import type { Actor } from '../../lib/index.js';
import { withEngine } from '../database.js';
import { actorOption, command, wholeNumber, type Common } from '../options.js';
import { interruption, print } from '../output.js';
import { invalidConfig } from '../project.js';

export function serve(program: Command): void {
  command(program, 'serve', 'serve the HTTP API and the console, and run a worker', 'database')
    .addOption(new Option('--port <n>', 'the port').env('PORT').argParser(wholeNumber).default(3000))
    .option('--host <address>', 'any but loopback needs authentication', '127.0.0.1')
    .option('--no-worker', 'leave runs to `writegate work`')
    .addOption(actorOption('who makes the requests that need no sign-in'))
    .action((options: Common & { actor?: Actor; port: number; host: string; worker: boolean }) =>
      withEngine(options, 'create', async (engine, config) => {
        const { host, port } = options;
        if (port > 65_535) throw invalidConfig('The port must be from 0 to 65535.');
        const stopped = once(interruption(), 'abort');
        const http = await import('../../lib/http/serve.js');
        const server = await http.serve(engine, {
          ...config.http,
          host,
          port,
          localActor: options.actor,
          token: process.env.WRITEGATE_TOKEN,
        });
        const worker = engine.worker();
        try {
          if (options.worker) await worker.start();
          print(options, { url: server.url }, () => [
            `Console: ${server.url}/`,
            `API:     ${server.url}/api/v1/meta/object`,
          ]);
          await stopped;
        } finally {
          await Promise.all([server.close(), worker.stop()]);
        }
      }),
    );
}
