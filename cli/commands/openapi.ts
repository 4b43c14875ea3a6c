import type { Command } from 'commander';
import { buildOpenApi } from '../../lib/openapi/document.js';
import { withEngine } from '../database.js';
import { command, type Common } from '../options.js';

export function openapi(program: Command): void {
  command(program, 'openapi', 'print the OpenAPI 3.1 document of the HTTP API', 'schemas')
    .option('--server <url>', 'where the routes are', '/api/v1')
    .action((options: Common & { server: string }) =>
      // Only the definitions are read, so the project's own database need not be there.
      withEngine({ ...options, db: ':memory:' }, 'in-memory empty', async (engine) => {
        console.log(JSON.stringify(buildOpenApi(engine, { serverUrl: options.server }), null, 2));
      }),
    );
}
