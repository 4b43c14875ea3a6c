import { asState } from '../../rules/machines.js';
import { toRun, type Run } from '../runs/runs.js';
import type { Actor } from '../../schema/actor.js';
import { messageOf, WritegateError, type Problem } from '../../schema/errors.js';
import type { Key, Row } from '../../schema/row.js';
import { readHistory, type HistoryEntry } from '../../system/history.js';
import { findRecord, notFound } from '../../pipeline/read.js';
import type { ObjectRead } from '../../pipeline/object-read.js';
import { problemsFrom, type BoundLifecycle } from './lifecycle.js';

/** A manual transition that starts from a record's state. */
export interface Available<S = string, T = string> {
  name: T;
  title: string;
  to: S | readonly S[];
  /** The fields of its input that are saved. */
  accept: readonly string[];
  allowed: boolean;
  blockers: Problem[];
}

export interface View<R = Row, S = string, T = string> {
  record: R;
  state: S | null;
  version: number;
  available: Available<S, T>[];
  /** Both oldest first. */
  history: { transitions: HistoryEntry[]; effectRuns: Run[] };
}

const MOST_RUNS = 200;
const MOST_READS = 20;

/** Reads a record and its past with no lock, and again if it moved in the meantime. */
async function snapshot(
  lifecycle: BoundLifecycle,
  read: ObjectRead,
  id: Key,
): Promise<Pick<View, 'record' | 'history'>> {
  const { object, queue, columns } = lifecycle;
  const find = async (): Promise<Row> => (await findRecord(read, id, 'none')) ?? notFound(object, id);
  let before = await find();
  for (let reads = 0; reads < MOST_READS; reads++) {
    const key = before[read.compiled.key] as Key;
    const transitions = (await read.unit.run(readHistory(read.table, key, true))).filter(
      ({ field }) => field === columns.field,
    );
    const runs = await queue.table.list(
      read.unit,
      { recordId: String(key), object },
      { kind: 'effect', limit: MOST_RUNS },
    );
    const record = await find();
    if (lifecycle.versionOf(record) === lifecycle.versionOf(before))
      return { record, history: { transitions, effectRuns: runs.reverse().map(toRun) } };
    before = record;
  }
  throw new WritegateError('CONFLICT', `${object} ${id} is changing too fast to be read. Try again.`);
}

export async function view(lifecycle: BoundLifecycle, id: Key, given?: Actor): Promise<View> {
  const { object, columns, queue } = lifecycle;
  const { core } = queue;
  const ctx = { ...core.contexts.resolve({ actor: given }), expect: undefined };
  const { record, history } = await core.read(object, ctx, (read) => snapshot(lifecycle, read, id));
  const state = asState(record[columns.field]);
  const available: Available[] = [];
  for (const [name, transition] of lifecycle.transitions) {
    const { from, to, title = name, accept = [], manual } = transition;
    if (!manual || state === null || ![from].flat().includes(state)) continue;
    const trx = ctx.trx ?? (await core.database.ambientScope())?.trx ?? core.database.knex;
    let blockers: Problem[];
    try {
      blockers = problemsFrom(
        await transition.guard?.(lifecycle.callbackContext(record, {}, ctx.actor, trx)),
        'guard_rejected',
      );
    } catch (error) {
      // One guard's fault must not hide the whole record.
      core.logger.error(`The guard of ${name} threw on ${object} ${id}: ${messageOf(error)}`, { error });
      blockers = [{ field: '_record', code: 'guard_failed', message: 'Its guard could not be evaluated.' }];
    }
    // Where the whole write is known beforehand, the object's rules can be asked too.
    if (blockers.length === 0 && accept.length === 0 && !('set' in transition) && !('route' in transition)) {
      const firing = { ...ctx, trusted: [columns.field], firing: { field: columns.field } };
      const [draft] = await core.read(object, firing, (read) =>
        read.judge([{ previous: record, data: { [columns.field]: [to].flat()[0] } }]),
      );
      blockers = draft!.problems;
    }
    available.push({ name, title, to, accept, allowed: blockers.length === 0, blockers });
  }
  return { record, state, version: lifecycle.versionOf(record), available, history };
}
