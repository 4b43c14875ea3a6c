// A plan as text, and as annotations for GitHub Actions.
import type { Harm, PlanReport } from '../lib/index.js';
import { annotate } from '../lib/lint/reporters.js';
import type { MachineChanges, MoveChange } from '../lib/plan/machine-changes.js';
import type { ObjectPlan } from '../lib/plan/object-plan.js';
import { plural } from '../lib/schema/wording.js';
import { table } from './output.js';

const BASELINES: Record<ObjectPlan['baseline'], string | undefined> = {
  'last sync': undefined,
  'no table': 'Its table does not exist yet.',
  'no record':
    'No earlier definitions are recorded, so changes to its states and moves cannot be shown, nor a lost way out. The next migrate records them.',
};

const indent = (line: string): string => `  ${line}`;

/** A name is quoted unless it is one plain word. */
const showName = (name: unknown): string =>
  /^[\w.-]+$/.test(String(name)) ? String(name) : JSON.stringify(name);

const showMove = ({ from, to }: MoveChange): string =>
  `${from === null ? '(start)' : showName(from)} -> ${to === null ? '(any state)' : showName(to)}`;

function listChanges({ states, moves }: MachineChanges): string[] {
  const showRows = (rows: number | null): string => (rows === null ? '' : plural(rows, 'row'));
  return table([
    ...states.map(({ change, state, rows }) => [`state ${change}`, showName(state), showRows(rows)]),
    ...moves.map((move) => [`move ${move.change}`, showMove(move), showRows(move.rows)]),
  ]);
}

function formatMachine(changes: MachineChanges): string[] {
  return [...listChanges(changes), '```mermaid', ...changes.diagram.split('\n'), '```'];
}

function formatObject({ object, baseline, rows, machines }: ObjectPlan): string[] {
  const remark = BASELINES[baseline] ?? (machines.length === 0 ? 'No state or move has changed.' : undefined);
  return [
    `${object}: ${plural(rows, 'row')}${remark ? `. ${remark}` : ''}`,
    ...machines
      .flatMap((changes) => [`${changes.field}:`, ...formatMachine(changes).map(indent)])
      .map(indent),
  ];
}

function formatStatements(statements: PlanReport['statements']): string[] {
  return statements.flatMap(({ sql, table: name, lock }) => [
    ...(lock ? [`-- On ${showName(name)}, this ${lock}.`] : []),
    ...sql.split('\n'),
  ]);
}

/** Refused rows are followed by the problems of the first of them. */
function formatHarm({ objects }: PlanReport, { code, object, count, message }: Harm): string[] {
  if (code !== 'rows_refused') return [message];
  const { problems } = objects.find((each) => each.object === object)!;
  const details = problems.map((problem) => `${showName(problem.recordId)}: ${problem.message}`);
  const unlisted = count! - new Set(problems.map(({ recordId }) => recordId)).size;
  if (unlisted > 0) details.push(`${unlisted} more are not listed. Pass --limit.`);
  return [message, ...details.map(indent)];
}

export function formatPlan(report: PlanReport): string[] {
  const { statements, objects, harm, warnings } = report;
  const section = (title: string, lines: readonly string[]): string[] => [title, ...lines.map(indent)];
  const formatAll = (found: readonly Harm[]): string[] => found.flatMap((each) => formatHarm(report, each));
  const sections = [
    statements.length > 0
      ? section('migrate would run:', formatStatements(statements))
      : ['migrate has nothing to run.'],
    ...objects.map(formatObject),
    ...(warnings.length > 0 ? [section('Warnings:', formatAll(warnings))] : []),
    harm.length > 0 ? section('Harm:', formatAll(harm)) : ['No harm.'],
  ];
  return sections.flatMap((lines, i) => (i === 0 ? lines : ['', ...lines]));
}

/** Every line is one annotation, so that nothing which a row holds can be read as a workflow command. */
export function annotatePlan(report: PlanReport): string[] {
  const { statements, objects, harm, warnings } = report;
  const notice = (title: string, lines: readonly string[]): string =>
    annotate('notice', { title }, lines.join('\n'));
  const annotateAll = (level: 'error' | 'warning', found: readonly Harm[]): string[] =>
    found.map((each) => annotate(level, { title: each.code }, formatHarm(report, each).join('\n')));
  const unrecorded = objects.filter(({ baseline }) => baseline === 'no record');
  return [
    ...annotateAll('error', harm),
    ...annotateAll('warning', warnings),
    ...(statements.length > 0 ? [notice('migrate would run', formatStatements(statements))] : []),
    ...unrecorded.map((planned) => notice(planned.object, formatObject(planned))),
    ...objects.flatMap(({ object, machines }) =>
      machines.map((changes) => notice(`${object}.${changes.field}`, formatMachine(changes))),
    ),
  ];
}
