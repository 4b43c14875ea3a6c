import { existsSync } from 'node:fs';
import { Option, type Command } from 'commander';
import { ROW_FORMATS } from '../../lib/files/options.js';
import {
  SYSTEM_ACTOR,
  type Actor,
  type Engine,
  type ImportOptions,
  type ImportReport,
} from '../../lib/index.js';
import { invalidInput } from '../../lib/schema/options.js';
import { withEngine } from '../database.js';
import {
  actorOption,
  command,
  toReadOptions,
  withReadOptions,
  type Common,
  type ReadFlags,
} from '../options.js';
import { interruption, print, progress } from '../output.js';
import type { RefusedRowsFile } from '../refused-rows-file.js';

interface Options extends Common, ReadFlags, Pick<ImportOptions, 'dryRun' | 'atomic' | 'lookupBy'> {
  readonly mode: ImportOptions['writeMode'];
  readonly actor?: Actor;
  readonly reason?: string;
  readonly match?: string;
  readonly type?: ImportOptions['format'];
  readonly historical?: boolean;
  readonly automations?: boolean;
  readonly errors?: string;
}

const CLI_ACTOR: Actor = { id: 'cli' };
const MOST_SHOWN = 20;

function formatReport(report: ImportReport, refusedFile: string | undefined): string[] {
  const { jobId, status, total, created, updated, skipped, errors } = report;
  const shown = report.results.filter(({ ok }) => !ok).slice(0, MOST_SHOWN);
  const lines = shown.map(
    ({ row, line, error }) => `${line === undefined ? `row ${row}` : `line ${line}`}: ${error}`,
  );
  if (errors > 0 && refusedFile !== undefined) lines.push(`The refused rows are in ${refusedFile}.`);
  else if (errors > shown.length) lines.push('Pass --errors FILE to get all of the refused rows.');
  lines.push(`${total} rows: ${created} created, ${updated} updated, ${skipped} skipped, ${errors} refused.`);
  if (status !== 'succeeded') lines.push(report.error ?? `The import was ${status}.`);
  if (jobId === null) lines.push('This was a dry run: nothing was written.');
  else if (created + updated > 0) lines.push(`To take it back: writegate undo ${jobId}`);
  return lines;
}

/** The writer of CSV is loaded only by an import that has use for it. */
async function openRefusedFile(path: string, input: string): Promise<RefusedRowsFile> {
  const { RefusedRowsFile } = await import('../refused-rows-file.js');
  return new RefusedRowsFile(path, input);
}

async function runImport(
  engine: Engine,
  object: string,
  file: string,
  options: Options,
): Promise<ImportReport> {
  const refusedFile = options.errors === undefined ? undefined : await openRefusedFile(options.errors, file);
  const importOptions: ImportOptions = {
    ...toReadOptions(options),
    file,
    format: options.type,
    dryRun: options.dryRun,
    atomic: options.atomic,
    writeMode: options.mode,
    matchFields: options.match?.split(',').map((name) => name.trim()),
    lookupBy: options.lookupBy,
    treatAsHistorical: options.historical,
    runAutomations: options.automations,
    signal: interruption(),
    onProgress: (counts) => progress(`${counts.total} rows, ${counts.errors} refused. Ctrl-C stops.`),
    onRefused: refusedFile && (({ row, error }, read) => refusedFile.add(read, row, error!)),
  };
  const actor = options.actor ?? (options.historical ? SYSTEM_ACTOR : CLI_ACTOR);
  const report = await engine.imports
    .run(object, importOptions, { actor, reason: options.reason })
    .finally(progress);
  refusedFile?.close();
  return report;
}

export function importRows(program: Command): void {
  withReadOptions(
    command(program, 'import <object> <file>', 'import CSV, TSV, JSON, JSON Lines or xlsx', 'database'),
  )
    .addOption(
      new Option('--mode <mode>', 'what to do with a row')
        .choices(['insert', 'update', 'upsert'])
        .default('insert'),
    )
    .option('--match <fields>', 'the fields by which a row finds its record, such as a,b')
    .addOption(
      new Option('--lookup-by <kind>', 'what lookups hold, where a cell could be either').choices([
        'id',
        'natural-key',
      ]),
    )
    .option(
      '--historical',
      'as the system: keep states, audit and readonly values as given, and run no automations',
    )
    .addOption(actorOption('who imports'))
    .option('--reason <text>', 'why, for the history of the records')
    .option('--automations', 'queue effects and workflows, even if historical')
    .option('--no-automations', 'queue none')
    .option('--dry-run', 'give the verdicts, and write nothing')
    .option('--atomic', 'write nothing unless every row is accepted')
    .option('--errors <file>', 'write the refused rows there as CSV, with their reasons')
    .option('--sheet <name>', 'the worksheet')
    .addOption(
      new Option('--type <type>', "the file's format, if its name does not show it").choices(ROW_FORMATS),
    )
    .action(async (object: string, file: string, options: Options) => {
      if (!existsSync(file)) throw invalidInput(`There is no file ${file}.`);
      await withEngine(options, options.dryRun ? 'in-memory' : 'create', async (engine) => {
        const report = await runImport(engine, object, file, options);
        print(options, report, () => formatReport(report, options.errors));
        if (report.errors > 0 || report.status !== 'succeeded') process.exitCode = 1;
      });
    });
}
