import type { Command } from 'commander';
import { readSeeds } from '../../lib/files/seed-files.js';
import { FileError } from '../../lib/files/source.js';
import { environmentsOf } from '../../lib/rules/seed-plan.js';
import { ValidationError, type SeedDataset, type SeedOptions } from '../../lib/index.js';
import { withEngine } from '../database.js';
import { command, pairs, toReadOptions, withReadOptions, type Common, type ReadFlags } from '../options.js';
import { print, table } from '../output.js';
import { wrongConfig } from '../project.js';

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
    .action((paths: string[], options: Common & ReadFlags & SeedOptions) =>
      withEngine(options, options.dryRun ? 'imagine' : 'create', async (engine, config) => {
        const { dryRun, env, overwrite, scope } = options;
        const sources = await readSeeds(
          paths.length > 0 ? paths : (config.seeds ?? []),
          engine.objects,
          toReadOptions(options),
        );
        if (sources.length === 0)
          throw wrongConfig('There are no seeds. Name some files, or set `seeds` in the config.');
        for (const { file, unread = [], locate } of sources) {
          const index = unread.findIndex(Boolean);
          if (index >= 0)
            throw new FileError(file!, unread[index]![0]!.message, (await locate!([['records', index]]))[0]);
        }
        const datasets = sources.map(({ dataset }) => dataset as SeedDataset);
        const report = await engine
          .seed(datasets, { dryRun, env, overwrite, scope })
          .catch((error: unknown) => {
            if (error instanceof ValidationError)
              error.message += '\nNothing was loaded. `writegate lint` shows the files and lines.';
            throw error;
          });
        const left = datasets.length - report.datasets.length;
        if (left > 0 && env === undefined)
          console.error(
            `${left} datasets were left out. Pass --env with one of: ${[...new Set(datasets.flatMap(environmentsOf))].join(', ')}.`,
          );
        print(options, report, () => [
          ...table(
            report.datasets.map(({ object, created, updated, skipped }) => [
              object,
              `${created} created`,
              `${updated} updated`,
              `${skipped} left as they are`,
            ]),
          ),
          ...(dryRun ? ['This was a dry run: nothing was written.'] : []),
        ]);
      }),
    );
}
