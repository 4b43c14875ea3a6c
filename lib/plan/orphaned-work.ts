// Finds the unfinished work in the table of runs that today's definitions could not finish. It reads only the columns
// that the first release made, since the table may not have been migrated yet.
import { effectHandler } from '../automation/effects/effects.js';
import { nameLifecycle } from '../automation/lifecycle/continuer.js';
import { timerHandler } from '../automation/lifecycle/timers.js';
import type { Project } from '../automation/project.js';
import { nameOf } from '../automation/runs/definition.js';
import { isStep } from '../automation/runs/runner.js';
import { WorkflowRunner } from '../automation/workflow/runner.js';
import { workflowHandler } from '../automation/workflow/workflow.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { plural } from '../schema/wording.js';
import { countRuns, HAS_PENDING_TRANSITION, type RunCount } from '../system/run-counts.js';
import { RUNS, type RunRow } from '../system/run-row.js';
import type { Harm } from './harm.js';

const IS_UNFINISHED = "status in ('queued', 'running')";

export async function findOrphanedWork(unit: UnitOfWork, project: Project): Promise<Harm[]> {
  if (!(await unit.run(unit.dialect.describe({ name: RUNS.name })))) return [];
  const handlers = listHandlers(project);
  const unhandled = (await countRuns(unit)).filter(({ handler }) => !handlers.has(handler));
  return [
    ...sumByHandler(unhandled, ['queued', 'running']).map(([handler, count]): Harm => {
      const message = `The ${handler} is gone, and has ${plural(count, 'unfinished run')}, which no worker will take. Keep it until its runs have ended, or cancel them.`;
      return { code: 'orphaned_runs', count, message };
    }),
    ...(await findOutdatedRuns(unit, project)),
    ...sumByHandler(unhandled, ['blocked']).map(([handler, count]): Harm => {
      const message = `The ${handler} is gone, and has ${plural(count, 'pending transition')}, which no worker will try. Keep it until it has none.`;
      return { code: 'orphaned_transitions', count, message };
    }),
    ...(await findLostContinuations(unit, project)),
  ];
}

function listHandlers({ effects, workflows, lifecycles }: Project): Set<string> {
  const timers = [...lifecycles.values()].flatMap((lifecycle) =>
    Object.keys(lifecycle.triggers ?? {}).map((name) => timerHandler(lifecycle, name)),
  );
  return new Set([...effects.keys().map(effectHandler), ...workflows.keys().map(workflowHandler), ...timers]);
}

function sumByHandler(counts: readonly RunCount[], kinds: readonly RunCount['what'][]): [string, number][] {
  const sums = new Map<string, number>();
  for (const { handler, what, count } of counts) {
    if (kinds.includes(what)) sums.set(handler, (sums.get(handler) ?? 0) + count);
  }
  return [...sums].sort(([a], [b]) => a.localeCompare(b));
}

/** A run goes on in today's version of its workflow, which fails it if its input or its finished nodes do not fit. */
async function findOutdatedRuns(unit: UnitOfWork, { workflows, instructions }: Project): Promise<Harm[]> {
  const harms: Harm[] = [];
  for (const [key, workflow] of workflows) {
    const runner = new WorkflowRunner(workflow, instructions, () => new Date(), []);
    let count = 0;
    let example: string | undefined;
    const where = { sql: `${IS_UNFINISHED} and handler = ?`, params: [workflowHandler(key)] };
    await RUNS.each(unit, ['payload', 'steps'], where, (run) => {
      const next = runner.next(run as RunRow);
      if (isStep(next) || !next.isOutdated) return;
      count++;
      example ??= next.error;
    });
    if (count === 0) continue;
    const message = `The workflow ${key} would fail ${plural(count, 'unfinished run')} of an earlier version. ${example} Let them end first, or give the new version another key.`;
    harms.push({ code: 'orphaned_runs', count, message });
  }
  return harms;
}

/** The transitions that are to follow an effect's runs, and that their lifecycle no longer has. */
async function findLostContinuations(unit: UnitOfWork, project: Project): Promise<Harm[]> {
  const harms: Harm[] = [];
  for (const [name, { definition }] of project.effects) {
    // A run that has ended names its transition. For any other, today's effect does.
    const coming = [definition.onSuccess, definition.onFailure].filter((each) => each !== undefined);
    const waiting = [...HAS_PENDING_TRANSITION, ...(coming.length > 0 ? [IS_UNFINISHED] : [])];
    const where = {
      sql: `(${waiting.join(' or ')}) and handler = ? and record_id is not null`,
      params: [effectHandler(name)],
    };
    const lost = new Map<string, { object: string; transition: string; count: number }>();
    await RUNS.each(unit, ['status', 'object', 'payload', 'continuation'], where, (run) => {
      const hasEnded = run.status !== 'queued' && run.status !== 'running';
      const transitions = hasEnded && run.continuation ? [run.continuation.transition] : coming;
      const transition = transitions.find((each) => !canFire(project, run, each));
      if (transition === undefined) return;
      const identity = JSON.stringify([run.object, transition]);
      const count = (lost.get(identity)?.count ?? 0) + 1;
      lost.set(identity, { object: run.object!, transition, count });
    });
    for (const { object, transition, count } of lost.values()) {
      const message = `The transition ${transition} of ${object} is to follow ${plural(count, 'run')} of the effect ${name}, and it or its lifecycle is gone. Keep both until it has been made.`;
      harms.push({ code: 'orphaned_transitions', object, count, message });
    }
  }
  return harms;
}

function canFire(
  { lifecycles }: Project,
  run: Pick<RunRow, 'object' | 'payload'>,
  transition: string,
): boolean {
  const name = nameLifecycle(lifecycles.values(), run, transition);
  const lifecycle = name === undefined ? undefined : lifecycles.get(name);
  if (!lifecycle) return false;
  return nameOf(lifecycle.object) === run.object && Object.hasOwn(lifecycle.transitions, transition);
}
