import type { Command } from 'commander';
import { withEngine } from '../database.js';
import { AS_SYSTEM, command, type Common } from '../options.js';
import { print, table } from '../output.js';

export function erase(program: Command): void {
  command(
    program,
    'erase <object> <id>',
    "remove a record's values from Writegate's own tables; its row is left as it is",
    'database',
  ).action((object: string, id: string, options: Common) =>
    withEngine(options, 'refuse', async (engine) => {
      const report = await engine.erase(object, id, AS_SYSTEM);
      print(options, report, () =>
        table([
          ['Runs erased', report.runs],
          ['Runs cancelled', report.cancelledRuns],
          ['Transitions erased', report.transitions],
          ['Imports changed', report.imports],
          ['Seed records forgotten', report.seeds],
        ]),
      );
    }),
  );
}
