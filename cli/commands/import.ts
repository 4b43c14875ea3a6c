import { closeSync, existsSync, ftruncateSync, openSync, realpathSync, statSync, writeSync } from 'node:fs';
import { Option, type Command } from 'commander';
import { ROW_FORMATS } from '../../lib/files/options.js';
import { SYSTEM_ACTOR, type Actor, type ImportOptions, type ImportReport } from '../../lib/index.js';
import { messageOf } from '../../lib/schema/errors.js';
import { invalidInput } from '../../lib/schema/options.js';
import { withEngine } from '../database.js';
import { command, toReadOptions, withReadOptions, type Common, type ReadFlags } from '../options.js';
import { interruption, print, progress } from '../output.js';

interface Options extends Common, ReadFlags, Pick<ImportOptions, 'dryRun' | 'atomic'> {
  readonly mode: ImportOptions['writeMode'];
  readonly match?: string;
  readonly type?: ImportOptions['format'];
  readonly historical?: boolean;
  readonly automations?: boolean;
  readonly errors?: string;
}

const CLI_ACTOR: Actor = { id: 'cli' };
const MOST_SHOWN = 20;

function formatReport(
  { jobId, status, total, created, updated, skipped, errors, results, error }: ImportReport,
  { errors: file }: Options,
): string[] {
  const refused = results.filter(({ ok }) => !ok).slice(0, MOST_SHOWN);
  return [
    ...refused.map(
      ({ row, line, error }) => `${line === undefined ? `row ${row}` : `line ${line}`}: ${error}`,
    ),
    ...(errors > 0 && file !== undefined
      ? [`The refused rows are in ${file}.`]
      : errors > refused.length
        ? ['Pass --errors FILE to get all of the refused rows.']
        : []),
    `${total} rows: ${created} created, ${updated} updated, ${skipped} skipped, ${errors} refused.`,
    ...(status === 'succeeded' ? [] : [error ?? `The import was ${status}.`]),
    ...(jobId === null
      ? ['This was a dry run: nothing was written.']
      : created + updated > 0
        ? [`To take it back: writegate undo ${jobId}`]
        : []),
  ];
}

/** Opens the file for refused rows. What it holds is kept until there is something to put in its place. */
function openReport(path: string, input: string): number {
  if (
    existsSync(path) &&
    (realpathSync(path) === realpathSync(input) ||
      (statSync(path).size > 0 && !/\.(csv|tsv|txt)$/i.test(path)))
  ) {
    throw invalidInput(`--errors would overwrite ${path}, which is no earlier report.`);
  }
  try {
    return openSync(path, 'a');
  } catch (error) {
    throw invalidInput(`--errors cannot be written: ${messageOf(error)}`);
  }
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
    .option(
      '--historical',
      'as the system: keep states, audit and readonly values as given, and run no automations',
    )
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
      await withEngine(options, options.dryRun ? 'imagine' : 'create', async (engine) => {
        const { mode, match, type, historical, automations, dryRun, atomic, errors } = options;
        const refused =
          errors === undefined
            ? undefined
            : {
                file: openReport(errors, file),
                rows: new (await import('../../lib/files/report.js')).RefusedRows(),
              };
        let isStale = refused !== undefined && statSync(errors!).isFile();
        const record = (text: string): void => {
          if (isStale) ftruncateSync(refused!.file);
          isStale = false;
          if (refused) writeSync(refused.file, text);
        };
        const given: ImportOptions = {
          ...{ ...toReadOptions(options), file, format: type, dryRun, atomic, signal: interruption() },
          ...{
            writeMode: mode,
            matchFields: match?.split(',').map((name) => name.trim()),
            treatAsHistorical: historical,
            runAutomations: automations,
          },
          onProgress: (counts) => progress(`${counts.total} rows, ${counts.errors} refused. Ctrl-C stops.`),
          onRefused: refused && (({ row, error }, read) => record(refused.rows.text(read, row, error!))),
        };
        const report = await engine.imports
          .run(object, given, { actor: historical ? SYSTEM_ACTOR : CLI_ACTOR })
          .finally(progress);
        record('');
        if (refused) closeSync(refused.file);
        print(options, report, () => formatReport(report, options));
        if (report.errors > 0 || report.status !== 'succeeded') process.exitCode = 1;
      });
    });
}
