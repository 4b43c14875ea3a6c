import type { Command } from 'commander';
import type { Run, RunStats } from '../../lib/index.js';
import { runNotFound } from '../../lib/automation/runs/run.js';
import type { RunFilter, Runs } from '../../lib/automation/runs/runs.js';
import { withEngine } from '../database.js';
import { age, AS_SYSTEM, command, wholeNumber, type Common } from '../options.js';
import { print, table } from '../output.js';

const firstLine = (text: string): string => text.split('\n', 1)[0]!;

function formatTry({ startedAt, durationMs, node, error }: Run['tries'][number]): string[] {
  const duration = durationMs === null ? '' : `${durationMs} ms`;
  return [startedAt ?? '', duration, node ?? '', firstLine(error ?? 'succeeded')];
}

function formatDetails({ tries, ...run }: Run): string[] {
  const given = Object.entries(run).filter(([, value]) => value !== null && value !== undefined);
  const lines = table(
    given.map(([key, value]) => [key, typeof value === 'string' ? value : JSON.stringify(value)]),
  );
  return tries.length === 0 ? lines : [...lines, '', 'Tries:', ...table(tries.map(formatTry))];
}

function formatRow(run: Run): string[] {
  const { id, kind, name, status, attempt, object, recordId, continuation, error, failedNode } = run;
  const note =
    continuation?.state === 'pending'
      ? `${continuation.transition} is pending. ${continuation.error ?? ''}`
      : (error ?? '');
  return [
    id,
    `${kind} ${name}`,
    failedNode ? `${status} at ${failedNode}` : status,
    `try ${attempt}`,
    object === null ? '' : `${object} ${recordId}`,
    firstLine(note),
  ];
}

function formatStats(stats: readonly RunStats[]): string[] {
  if (stats.length === 0) return ['There are no effects, workflows or timers.'];
  const rows = stats.map(({ kind, name, queued, running, failed, blocked, oldestWaitMs }) => [
    `${kind} ${name}`,
    ...[queued, running, failed, blocked].map(String),
    oldestWaitMs === null ? '' : `${Math.round(oldestWaitMs / 1000)} s`,
  ]);
  return table([['', 'queued', 'running', 'failed', 'blocked', 'oldest wait'], ...rows]);
}

export function runs(program: Command): void {
  const parent = program.command('runs').description('inspect and recover the runs of effects and workflows');
  const onOne = (
    name: string,
    description: string,
    act: (runs: Runs, id: string, options: { force?: boolean }) => Promise<Run>,
  ): Command =>
    command(parent, `${name} <id>`, description, 'database').action(
      (id: string, options: Common & { force?: boolean }) =>
        withEngine(options, 'refuse', async (engine) => {
          const run = await act(engine.runs, id, options);
          print(options, run, () => formatDetails(run));
        }),
    );

  command(parent, 'list', 'list runs, newest first', 'database')
    .option('--status <status>', 'queued, running, succeeded, failed or cancelled')
    .option('--name <name>', 'of one effect or workflow')
    .option('--limit <n>', 'how many', wholeNumber, 50)
    .action((options: Common & RunFilter) =>
      withEngine(options, 'refuse', async (engine) => {
        const found = await engine.runs.list(
          {
            status: options.status,
            name: options.name,
            limit: options.limit,
          },
          AS_SYSTEM,
        );
        print(options, { runs: found }, () =>
          found.length > 0 ? table(found.map(formatRow)) : ['There are no such runs.'],
        );
      }),
    );
  command(parent, 'stats', 'count the runs that wait, run and have failed, by name', 'database').action(
    (options: Common) =>
      withEngine(options, 'refuse', async (engine) => {
        const stats = await engine.runs.stats(AS_SYSTEM);
        print(options, { stats }, () => formatStats(stats));
      }),
  );
  onOne('show', 'print one run', async (all, id) => (await all.get(id, AS_SYSTEM)) ?? runNotFound(id));
  onOne('retry', 'queue a failed or cancelled run again', (all, id, { force }) =>
    all.retry(id, { force }, AS_SYSTEM),
  ).option('--force', 'even if its onFailure has fired');
  onOne('continue', "fire a run's pending transition now", (all, id) => all.continue(id, AS_SYSTEM));
  onOne('cancel', 'cancel a queued or running run', (all, id) => all.cancel(id, AS_SYSTEM));
  command(parent, 'prune', 'delete finished runs', 'database')
    .requiredOption('--older-than <age>', 'such as 30d', age)
    .action((options: Common & { olderThan: number }) =>
      withEngine(options, 'refuse', async (engine) => {
        const pruned = await engine.runs.prune({ olderThan: options.olderThan }, AS_SYSTEM);
        print(options, { pruned }, () => [`${pruned} runs deleted.`]);
      }),
    );
}
