// Takes one record's values out of the table of runs.
import type { UnitOfWork } from '../db/unit-of-work.js';
import { isRow, sameValue, type Row } from '../schema/row.js';
import { inPages } from '../tables/chunks.js';
import { allOf, type Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { ERASED_MESSAGE } from './erased.js';
import { latest } from './history.js';
import { anyOf, having } from './own-table.js';
import { toCancelled } from './run-cancellation.js';
import { RUNS, type RunRow } from './run-row.js';
import { OF_ITS_RECORD } from './scope-marks.js';
import { inTableSchema } from './table-schema.js';

/** A payload may be large, so only this many are in memory at once. */
const READ_AT_ONCE = 200;

/** What is kept of a payload is listed, so that a key which is added later is erased unless someone decides otherwise. */
const KEPT_IN_PAYLOAD = ['lifecycle', 'transition', 'revision', 'parameters'];

/** Erases the runs of a locked or deleted record, and those that they caused. It counts only those that it changes. */
export async function eraseRuns(
  unit: UnitOfWork,
  table: Table,
  key: string,
  now: Date,
  isPresentOnly: boolean,
): Promise<{ runs: number; cancelledRuns: number }> {
  const counts = { runs: 0, cancelledRuns: 0 };
  let ids = await findOwnRuns(unit, table, key, isPresentOnly);
  while (ids.length > 0) {
    for await (const run of lockRuns(unit, ids)) {
      const changes = planErasure(run, now);
      if (sameValue({ ...run, ...changes }, run)) continue;
      await RUNS.update(unit, changes, having({ id: run.id }));
      if (run.status !== 'blocked') counts.runs++;
      if (changes.status === 'cancelled') counts.cancelledRuns++;
    }
    ids = await findCausedRuns(unit, ids);
  }
  return counts;
}

async function findOwnRuns(
  unit: UnitOfWork,
  table: Table,
  key: string,
  isPresentOnly: boolean,
): Promise<string[]> {
  const ofTable = { sql: `object = ? and ${inTableSchema(table)}`, params: [table.object.name] };
  if (isPresentOnly)
    return findIds(unit, allOf([ofTable, having({ recordId: key, scopeMarks: OF_ITS_RECORD })]));
  const byKey = { sql: 'record_id = ? or (record_id is null and deleted_id = ?)', params: [key, key] };
  const ids = await findIds(unit, allOf([ofTable, byKey]));

  // Version 0.1.0 took the runs of a deleted record away from it, and did not note whose they had been.
  const hasNoKey = { sql: 'record_id is null and deleted_id is null', params: [] };
  for (const page of inPages(await findIds(unit, allOf([ofTable, hasNoKey])), READ_AT_ONCE)) {
    for (const { id, payload } of await readRuns(unit, page, unit.lock(latest(unit.dialect)))) {
      if (readKey(table, payload) === key) ids.push(id);
    }
  }
  return ids;
}

/** The key is in an effect's record, in a workflow's default input, or in a timer's wait. */
function readKey(table: Table, { record, input, id }: Row): string | undefined {
  if (isRow(record)) return String(record[table.key.name]);
  if (isRow(input) && input.object === table.object.name) return String(input.id);
  return id === undefined ? undefined : String(id);
}

/** A run that a write to another record queued holds the values of that record, so it is not among these. */
async function findCausedRuns(unit: UnitOfWork, parentIds: readonly string[]): Promise<string[]> {
  const hasNoRecord = { sql: 'object is null', params: [] };
  const pages: string[][] = [];
  for (const page of inPages(parentIds)) {
    pages.push(await findIds(unit, allOf([hasNoRecord, anyOf(unit, 'parentId', page)])));
  }
  return pages.flat();
}

async function findIds(unit: UnitOfWork, { sql, params }: Condition): Promise<string[]> {
  const lock = unit.lock(latest(unit.dialect));
  const rows = await unit.rows(
    `select id from ${RUNS.name} where ${sql} and status <> 'fired'${lock}`,
    params,
  );
  return rows.flat() as string[];
}

async function* lockRuns(unit: UnitOfWork, ids: readonly string[]): AsyncGenerator<RunRow> {
  for (const page of inPages(ids, READ_AT_ONCE)) yield* await readRuns(unit, page, unit.lock('update'));
}

function readRuns(unit: UnitOfWork, ids: readonly string[], lock: string): Promise<RunRow[]> {
  const { sql, params } = anyOf(unit, 'id', ids);
  return RUNS.select(unit, `where ${sql} order by id${lock}`, params);
}

function planErasure(run: RunRow, now: Date): Partial<RunRow> {
  const continuation = run.continuation && eraseError(run.continuation);
  // A blocked timer holds only a key and a version, by which it is tried again.
  if (run.status === 'blocked') return { continuation };

  const cancelled = run.status === 'queued' || run.status === 'running' ? toCancelled(run, now) : undefined;
  const erased: Partial<RunRow> = {
    ...cancelled,
    eventKey: null,
    givenKey: null,
    payload: erasePayload(run.payload),
    steps: run.steps?.map(({ result, ...step }) => step) ?? null,
    result: null,
    error: eraseError(run).error,
    tries: (cancelled ?? run).tries?.map(eraseError) ?? null,
    continuation,
  };
  // A pending transition would get the result or the error as its input.
  if (continuation?.state !== 'pending') return erased;
  return { ...erased, continuation: { ...continuation, state: 'superseded' }, dueMs: null };
}

function erasePayload(payload: Row): Row {
  const kept = Object.fromEntries(Object.entries(payload).filter(([name]) => KEPT_IN_PAYLOAD.includes(name)));
  if (isRow(payload.actor)) kept.actor = { id: payload.actor.id };
  return { ...kept, input: {}, erased: true };
}

function eraseError<T extends { error?: string | null }>(holder: T): T {
  return typeof holder.error === 'string' ? { ...holder, error: ERASED_MESSAGE } : holder;
}
