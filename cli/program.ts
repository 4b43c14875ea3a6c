import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import type { ErrorCode } from '../lib/schema/error-codes.js';
import { messageOf, ValidationError, WritegateError } from '../lib/schema/errors.js';
import { audit } from './commands/audit.js';
import { diagram } from './commands/diagram.js';
import { erase } from './commands/erase.js';
import { importRows } from './commands/import.js';
import { init } from './commands/init.js';
import { lint } from './commands/lint.js';
import { mcp } from './commands/mcp.js';
import { migrate } from './commands/migrate.js';
import { next } from './commands/next.js';
import { openapi } from './commands/openapi.js';
import { plan } from './commands/plan.js';
import { renameState } from './commands/rename-state.js';
import { runs } from './commands/runs.js';
import { seed } from './commands/seed.js';
import { serve } from './commands/serve.js';
import { undo } from './commands/undo.js';
import { work } from './commands/work.js';
import { printable } from './output.js';

const COMMANDS = [
  init,
  lint,
  next,
  diagram,
  openapi,
  plan,
  migrate,
  audit,
  renameState,
  seed,
  importRows,
  undo,
  erase,
  serve,
  mcp,
  work,
  runs,
];

/** Errors that are the call's or the configuration's fault, and not the data's. */
const WRONG_CALL: ReadonlySet<string> = new Set<ErrorCode>([
  'INVALID_CONFIG',
  'INVALID_SCHEMA',
  'INVALID_INPUT',
  'OBJECT_NOT_FOUND',
  'FIELD_NOT_FOUND',
  'LIFECYCLE_NOT_FOUND',
  'WORKFLOW_NOT_FOUND',
  'TABLE_MISSING',
  'COLUMN_MISSING',
  'MIGRATION_MISSING',
  'FORMAT_TOO_NEW',
  'DATABASE_UNAVAILABLE',
]);

/** Runs one command, and gives its exit code. */
export async function run(args: readonly string[]): Promise<number> {
  const { version } = createRequire(import.meta.url)('writegate/package.json') as { version: string };
  const program = new Command('writegate')
    .description('Checks record writes against object schemas and state machines.')
    .version(version)
    .exitOverride();
  for (const add of COMMANDS) add(program);
  try {
    await program.parseAsync(args, { from: 'user' });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    const code = error instanceof WritegateError ? error.code : 'INTERNAL_ERROR';
    const fields = error instanceof ValidationError ? error.fields : undefined;
    if (/--format[ =]json\b/.test(args.join(' ')))
      console.log(JSON.stringify({ error: messageOf(error), code, fields }, null, 2));
    console.error(error instanceof WritegateError ? `writegate: ${printable(error.message)}` : error);
    return WRONG_CALL.has(code) ? 2 : 1;
  }
}
