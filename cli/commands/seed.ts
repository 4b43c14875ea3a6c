import type { Command } from 'commander';
import { readSeeds, type SeedSource } from '../../lib/files/seed-files.js';
import { FileError } from '../../lib/files/source.js';
import { environmentsOf } from '../../lib/rules/seed-plan.js';
import {
  ValidationError,
  type Engine,
  type SeedDataset,
  type SeedOptions,
  type SeedReport,
} from '../../lib/index.js';
import { withEngine } from '../database.js';
import { command, pairs, toReadOptions, withReadOptions, type Common, type ReadFlags } from '../options.js';
import { print, table } from '../output.js';
import { invalidConfig } from '../project.js';

type Options = Common & ReadFlags & SeedOptions;

/** Refuses the first cell that could not be read, with its place in its file. */
async function assertAllRead(sources: readonly SeedSource[]): Promise<void> {
  for (const { file, unread = [], locate } of sources) {
    const index = unread.findIndex(Boolean);
    if (index < 0) continue;
    const [position] = await locate!([['records', index]]);
    throw new FileError(file!, unread[index]![0]!.message, position);
  }
}

function formatReport({ datasets }: SeedReport, isDryRun = false): string[] {
  const lines = table(
    datasets.map(({ object, created, updated, skipped }) => [
      object,
      `${created} created`,
      `${updated} updated`,
      `${skipped} left as they are`,
    ]),
  );
  if (isDryRun) lines.push('This was a dry run: nothing was written.');
  return lines;
}

async function loadSeeds(engine: Engine, seeds: readonly unknown[], options: Options): Promise<void> {
  const { dryRun, env, overwrite, scope } = options;
  const sources = await readSeeds(seeds, engine.objects, toReadOptions(options));
  if (sources.length === 0)
    throw invalidConfig('There are no seeds. Name some files, or set `seeds` in the config.');
  await assertAllRead(sources);
  const datasets = sources.map(({ dataset }) => dataset as SeedDataset);
  const report = await engine.seed(datasets, { dryRun, env, overwrite, scope }).catch((error: unknown) => {
    if (error instanceof ValidationError) {
      error.message += '\nNothing was loaded. `writegate lint` shows the files and lines.';
    }
    throw error;
  });
  const leftOut = datasets.length - report.datasets.length;
  if (leftOut > 0 && env === undefined) {
    const environments = [...new Set(datasets.flatMap(environmentsOf))].join(', ');
    console.error(`${leftOut} datasets were left out. Pass --env with one of: ${environments}.`);
  }
  print(options, report, () => formatReport(report, dryRun));
}

export function seed(program: Command): void {
  withReadOptions(
    command(
      program,
      'seed [seeds...]',
      'load seeds; a replay touches only what has changed in them',
      'database',
    ),
  )
    .option('--dry-run', 'load in a transaction that is rolled back')
    .option('--env <name>', 'also load the datasets of this environment')
    .option('--overwrite', 'rewrite every record, edited or not')
    .option('--scope <field=value>', 'set a field on every record, and match by it too', pairs)
    .action((paths: string[], options: Options) =>
      withEngine(options, options.dryRun ? 'in-memory' : 'create', (engine, config) =>
        loadSeeds(engine, paths.length > 0 ? paths : (config.seeds ?? []), options),
      ),
    );
}
