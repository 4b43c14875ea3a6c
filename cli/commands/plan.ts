import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { withEngine } from '../database.js';
import { command, wholeNumber, type Common } from '../options.js';
import { print, progress } from '../output.js';
import { annotatePlan, formatPlan } from '../plan-formats.js';

interface Options extends Common {
  readonly limit: number;
  readonly triggers?: boolean;
  readonly capture?: boolean;
}

/** A scan holds one page at a time, but V8 would let the garbage of a million rows take the process to 290 MB. */
function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--optimize-for-size');
}

function planDatabase(options: Options): Promise<void> {
  keepHeapSmall();
  return withEngine(options, 'in-memory empty', async (engine, config) => {
    const report = await engine.plan({
      triggers: options.triggers ?? config.triggers,
      capture: options.capture,
      limit: options.limit,
      onProgress: (object, rows) => progress(`${object}: ${rows} rows`),
    });
    progress();
    print(options, report, () => (options.format === 'github' ? annotatePlan(report) : formatPlan(report)));
    if (report.harm.length > 0) process.exitCode = 1;
  });
}

export function plan(program: Command): void {
  const description = "say what migrate would run, and what today's schemas would harm";
  command(program, 'plan', description, 'database', ['github'])
    .option('--limit <n>', 'how many refused rows to list for each object', wholeNumber, 10)
    .option('--triggers', 'plan for migrate --triggers')
    .option('--no-triggers', 'plan for migrate --no-triggers')
    .option('--capture', 'plan for migrate --capture')
    .option('--no-capture', 'plan for migrate --no-capture')
    .action(planDatabase);
}
