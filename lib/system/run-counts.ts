// Counts the rows of the table of runs that need someone's attention. Each query reads one range of the index of statuses.
import type { UnitOfWork } from '../db/unit-of-work.js';
import { allOf, type Condition } from '../tables/select.js';
import { RUNS } from './run-row.js';

export interface RunCount {
  readonly handler: string;
  readonly what: keyof typeof COUNTED;
  readonly count: number;
  readonly oldestMs: number;
}

/** A row has a pending transition if it meets any of these. */
export const HAS_PENDING_TRANSITION = ['blocked', 'succeeded', 'failed'].map(
  (status) => `status = '${status}' and due_ms is not null`,
);

const COUNTED = {
  queued: ["status = 'queued'"],
  running: ["status = 'running'"],
  failed: ["status = 'failed'"],
  blocked: HAS_PENDING_TRANSITION,
};

/** One statement, so that a run which moves on meanwhile is counted once. */
export async function countRuns(unit: UnitOfWork, also: Condition = allOf([])): Promise<RunCount[]> {
  const selects = Object.entries(COUNTED).flatMap(([what, conditions]) =>
    conditions.map(
      (where) =>
        `select handler, '${what}', count(*), min(created_ms) from ${RUNS.name} where ${where} and (${also.sql}) group by handler`,
    ),
  );
  const { rows } = await unit.query(
    selects.join(' union all '),
    selects.flatMap(() => also.params),
  );
  return rows.map(([handler, what, count, oldestMs]) => ({
    handler: handler as string,
    what: what as RunCount['what'],
    count: Number(count),
    oldestMs: Number(oldestMs),
  }));
}
