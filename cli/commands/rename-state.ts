import type { Command } from 'commander';
import type { Actor, RenameReport } from '../../lib/index.js';
import { show } from '../../lib/schema/wording.js';
import { withEngine } from '../database.js';
import { actorOption, command, wholeNumber, type Common } from '../options.js';
import { interruption, print, progress, warn } from '../output.js';

interface Options extends Common {
  readonly batchSize?: number;
  readonly actor?: Actor;
  readonly reason?: string;
}

function formatReport({ renamed, remaining }: RenameReport, from: string, to: string): string[] {
  if (renamed + remaining === 0) return [`No record is in ${show(from)}.`];
  const lines = [
    `Renamed ${show(from)} to ${show(to)} in ${renamed} ${renamed === 1 ? 'record' : 'records'}.`,
  ];
  if (remaining > 0) lines.push(`Still in ${show(from)}: ${remaining}. Run this again to finish.`);
  return lines;
}

export function renameState(program: Command): void {
  command(
    program,
    'rename-state <object> <field> <from> <to>',
    "give a state's records its new name; their timers go on, and no effect runs",
    'database',
  )
    .option('--batch-size <n>', 'how many records one transaction renames (default: 500)', wholeNumber)
    .option('--reason <text>', 'why, for the history')
    .addOption(actorOption('whose records to rename'))
    .action((object: string, field: string, from: string, to: string, options: Options) =>
      withEngine(options, 'refuse', async (engine) => {
        const { batchSize, actor, reason } = options;
        const signal = interruption();
        const report = await engine.renameState(object, field, from, to, {
          batchSize,
          actor,
          reason,
          signal,
          onProgress: ({ renamed, remaining }) =>
            progress(`${object}: ${renamed} renamed, ${remaining} to go`),
        });
        progress();
        print(options, report, () => formatReport(report, from, to));
        // Records that were cleared from the old state are not counted, and some may not have been reached.
        if (signal.aborted) warn('Stopped before the end. Run this again to finish.');
        if (report.remaining > 0 || signal.aborted) process.exitCode = 1;
      }),
    );
}
