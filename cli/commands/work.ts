import { once } from 'node:events';
import type { Command } from 'commander';
import type { WorkerOptions } from '../../lib/automation/runs/worker-options.js';
import { withEngine } from '../database.js';
import { command, wholeNumber, type Common } from '../options.js';
import { interruption, print } from '../output.js';

export function work(program: Command): void {
  command(program, 'work', 'run effects, workflows and timers until stopped', 'database')
    .option('--concurrency <n>', 'how many runs at once (default: 10)', wholeNumber)
    .option('--lease-ms <n>', "how soon a dead worker's runs are taken over (default: 30000)", wholeNumber)
    .option('--sweep-every-ms <n>', 'how often to look for due work (default: 1000)', wholeNumber)
    .option(
      '--transition-timeout-ms <n>',
      "how long a timer's or an effect's transition may take (default: 10000, on SQLite 2000)",
      wholeNumber,
    )
    .option('--once', 'run all that is due, then exit')
    .action((options: Common & WorkerOptions & { once?: boolean }) =>
      withEngine(options, 'refuse', async (engine) => {
        const { concurrency, leaseMs, sweepEveryMs, transitionTimeoutMs } = options;
        const worker = engine.worker({ concurrency, leaseMs, sweepEveryMs, transitionTimeoutMs });
        if (options.once) await worker.drain();
        else {
          const stopped = once(interruption(), 'abort');
          await worker.start();
          console.error('Working. Ctrl-C stops after the runs that are under way.');
          await stopped;
          await worker.stop();
        }
        print(options, { status: options.once ? 'drained' : 'stopped' }, () => [
          options.once ? 'Nothing more is due.' : 'Stopped.',
        ]);
      }),
    );
}
