import { once } from 'node:events';
import { Option, type Command } from 'commander';
import { withEngine } from '../database.js';
import { command, wholeNumber, type Common } from '../options.js';
import { interruption, print } from '../output.js';
import { invalidConfig } from '../project.js';

export function serve(program: Command): void {
  command(program, 'serve', 'serve the HTTP API and the console, and run a worker', 'database')
    .addOption(new Option('--port <n>', 'the port').env('PORT').argParser(wholeNumber).default(3000))
    .option('--host <address>', 'any but loopback needs authentication', '127.0.0.1')
    .option('--no-worker', 'leave runs to `writegate work`')
    .action((options: Common & { port: number; host: string; worker: boolean }) =>
      withEngine(options, 'create', async (engine, config) => {
        const { host, port } = options;
        if (port > 65_535) throw invalidConfig('The port must be from 0 to 65535.');
        const stopped = once(interruption(), 'abort');
        const http = await import('../../lib/http/serve.js');
        const server = await http.serve(engine, {
          ...config.http,
          host,
          port,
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
