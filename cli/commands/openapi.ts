import type { Command } from 'commander';
import type { Actor } from '../../lib/schema/actor.js';
import { withEngine } from '../database.js';
import { actorOption, AS_SYSTEM, command, type Common } from '../options.js';

export function openapi(program: Command): void {
  command(program, 'openapi', 'print the OpenAPI 3.1 document of the HTTP API', 'schemas')
    .option('--server <url>', 'where the routes are', '/api/v1')
    .addOption(actorOption('whose client it is for'))
    .action((options: Common & { server: string; actor?: Actor }) =>
      // Only the definitions are read, so the project's own database need not be there.
      withEngine({ ...options, db: ':memory:' }, 'in-memory empty', async (engine) => {
        const { OpenApiDocuments } = await import('../../lib/openapi/document.js');
        const { server: serverUrl, actor = AS_SYSTEM.actor } = options;
        console.log(JSON.stringify(new OpenApiDocuments(engine).get({ serverUrl, actor }), null, 2));
      }),
    );
}
