import type { Command } from 'commander';
import { withEngine } from '../database.js';
import { AS_SYSTEM, command, type Common } from '../options.js';
import { print, table } from '../output.js';

export function undo(program: Command): void {
  command(program, 'undo [job]', 'take back an import; with no job, list the latest', 'database')
    .option('--reason <text>', 'why, for the history of the records')
    .action((jobId: string | undefined, options: Common & { reason?: string }) =>
      withEngine(options, 'refuse', async ({ imports }) => {
        if (jobId === undefined) {
          const jobs = (await imports.list({ limit: 20 }, AS_SYSTEM)).map((job) => ({
            ...job,
            results: undefined,
          }));
          const rows = jobs.map((job) => [
            job.jobId!,
            job.startedAt,
            job.object,
            job.status,
            `${job.created} created, ${job.updated} updated`,
          ]);
          return print(options, { jobs }, () => (rows.length > 0 ? table(rows) : ['There are no imports.']));
        }
        const report = await imports.undo(jobId, { ...AS_SYSTEM, reason: options.reason });
        const { deleted, restored, skipped, kept } = report;
        print(options, report, () => [
          ...kept.map(({ id, message }) => `${id}: ${message}`),
          `${deleted} deleted, ${restored} restored, ${skipped} left alone.`,
        ]);
        if (skipped > 0) process.exitCode = 1;
      }),
    );
}
