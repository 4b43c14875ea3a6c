import type { Command } from 'commander';
import type { Actor, AuditReport, Engine } from '../../lib/index.js';
import { plural } from '../../lib/schema/wording.js';
import { withEngine } from '../database.js';
import { actorOption, AS_SYSTEM, command, wholeNumber, type Common } from '../options.js';
import { print, progress, table } from '../output.js';

interface Options extends Common {
  readonly limit: number;
  readonly actor?: Actor;
}

type Report = AuditReport & { unarmed: number };

const countTriggerFaults = ({ triggers }: Report): number =>
  triggers ? triggers.missing.length + triggers.stale.length : 0;

function formatMismatches({ history }: Report): string[] {
  if (!history || history.mismatched === 0) return [];
  const lines = history.mismatches.map(
    ({ recordId, field, state, lastState }) =>
      `${recordId}: ${field} is ${state ?? '(none)'}, but its history ends in ${lastState ?? '(none)'}.`,
  );
  return [`Rows whose state is not the last one in their history: ${history.mismatched}`, ...lines];
}

function formatReport(report: Report): string[] {
  const { object, rows, refused, problems, states, triggers, unarmed } = report;
  const counts = Object.entries(states).flatMap(([field, all]) =>
    all.map(({ state, count, known }) => [
      field,
      state ?? '(none)',
      count,
      known ? '' : 'not in the machine',
    ]),
  );
  const unlisted = refused - new Set(problems.map(({ recordId }) => recordId)).size;
  const details = [...table(counts), ...problems.map(({ recordId, message }) => `${recordId}: ${message}`)];
  if (unlisted > 0) details.push(`${unlisted} more are not listed. Pass --limit.`);
  details.push(...formatMismatches(report));
  if (countTriggerFaults(report) > 0) {
    const { missing, stale } = triggers!;
    details.push(`Triggers: ${missing.length} missing, ${stale.length} stale. Run \`writegate migrate\`.`);
  }
  details.push(...(report.gaps ?? []));
  if (unarmed > 0) {
    details.push(`${unarmed} wait for a timer that has not started. Run \`writegate migrate --arm-timers\`.`);
  }
  return [
    `${object}: ${plural(rows, 'row')}, ${refused} would be refused`,
    ...details.map((line) => `  ${line}`),
  ];
}

async function auditObject(engine: Engine, name: string, options: Options): Promise<Report> {
  const { limit, actor = AS_SYSTEM.actor } = options;
  const report = await engine.audit(name, {
    limit,
    actor,
    onProgress: (rows) => progress(`${name}: ${rows} rows`),
  });
  let unarmed = 0;
  for (const lifecycle of engine.lifecycles.list()) {
    if (lifecycle.object === name) unarmed += await engine.lifecycles.countUnarmed(lifecycle.name, { actor });
  }
  return { ...report, unarmed };
}

export function audit(program: Command): void {
  command(
    program,
    'audit [objects...]',
    "report the stored rows that today's schemas would refuse",
    'database',
  )
    .option('--limit <n>', 'how many rows to list for each object', wholeNumber, 100)
    .addOption(actorOption('whose records to read'))
    .action((names: string[], options: Options) =>
      withEngine(options, 'refuse', async (engine) => {
        const reports: Report[] = [];
        const chosen = names.length > 0 ? names : engine.objects.map((object) => object.name);
        for (const name of chosen) reports.push(await auditObject(engine, name, options));
        progress();
        print(options, { objects: reports }, () => reports.flatMap(formatReport));
        if (reports.some((report) => report.refused + countTriggerFaults(report) > 0)) process.exitCode = 1;
      }),
    );
}
