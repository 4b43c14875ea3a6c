import { toKnexTransaction } from '../../db/layer-transactions.js';
import type { RowDraft } from '../../pipeline/change.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { foreseeMany } from '../../pipeline/foresee-many.js';
import type { ObjectRead } from '../../pipeline/object-read.js';
import { findRecord, notFound } from '../../pipeline/read.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { asState } from '../../rules/machines.js';
import type { Actor } from '../../schema/actor.js';
import { messageOf, WritegateError, type Problem } from '../../schema/errors.js';
import { listRetired } from '../../schema/field.js';
import type { Key, Row } from '../../schema/row.js';
import { readLatestEntries, type HistoryEntry } from '../../system/history.js';
import type { RunTable } from '../../system/runs.js';
import { findRunScope } from '../runs/run-scope.js';
import { toRun, type Run } from '../runs/run.js';
import { toCallbackContext, toProblems } from './callbacks.js';
import { leadsOnlyInto, type Transition } from './definition.js';
import type { CompiledLifecycle, TransitionDescription } from './lifecycle.js';
import type { LifecycleTimer, PendingTimer } from './timers.js';
import { hasMovedSince } from './visits.js';

/** A manual transition that starts from a record's state. */
export interface Available<S = string, T = string> extends TransitionDescription {
  name: T;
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
  /** The timers that the record is waiting for, soonest first. */
  timers: PendingTimer<T>[];
  /** The latest 100 of each, oldest first. `engine.history` and `engine.runs.list` have the earlier ones. */
  history: {
    transitions: HistoryEntry[];
    effectRuns: Run[];
    hasEarlierTransitions: boolean;
    hasEarlierRuns: boolean;
  };
}

const PAGE_SIZE = 100;
const MOST_READS = 20;

/** Makes the views of one lifecycle's records. It takes no lock, and writes nothing. */
export class Viewer {
  constructor(
    private readonly core: EngineCore,
    private readonly runs: RunTable,
    private readonly lifecycle: CompiledLifecycle,
    private readonly timers: readonly LifecycleTimer[],
  ) {}

  async view(id: Key, actor: Actor | undefined): Promise<View> {
    const { core, lifecycle } = this;
    const ctx = { ...core.contexts.resolve({ actor }), expect: undefined };
    const { record, timers, history } = await core.read(lifecycle.object, ctx, (read) =>
      this.readSnapshot(read, id),
    );
    const state = asState(record[lifecycle.columns.field]);
    const [available] = (await this.listAvailable([record], actor)) as [Available[]];
    return { record, state, version: lifecycle.versionOf(record), available, timers, history };
  }

  /** For each of some whole records, the manual transitions from its state. The rules are asked about them all at once. */
  async listAvailable(records: readonly Row[], actor: Actor | undefined): Promise<Available[][]> {
    const { core, lifecycle } = this;
    const { field } = lifecycle.columns;
    const ctx = { ...core.contexts.resolve({ actor }), expect: undefined };
    const retired = listRetired(core.registered(lifecycle.object).compiled.object.fields[field]!);
    const available = new Map(records.map((record) => [record, [] as Available[]]));
    for (const [name, transition] of lifecycle.transitions) {
      const { from, to, accept = [], manual } = transition;
      if (!manual) continue;
      const sources = [from].flat().filter((state) => !leadsOnlyInto(retired, transition, state));
      const starting = records.filter((record) => sources.includes(asState(record[field])!));
      for (const [record, blockers] of await this.findBlockers(ctx, name, starting)) {
        const allowed = blockers.length === 0;
        available.get(record)!.push({ name, ...lifecycle.describe(name), to, accept, allowed, blockers });
      }
    }
    return [...available.values()];
  }

  private async findBlockers(
    ctx: WriteContext,
    name: string,
    records: readonly Row[],
  ): Promise<Map<Row, Problem[]>> {
    const transition = this.lifecycle.transitions.get(name)!;
    const blockers = new Map<Row, Problem[]>();
    for (const record of records)
      blockers.set(record, 'guard' in transition ? await this.askGuard(ctx, name, record) : []);
    const passed = records.filter((record) => blockers.get(record)!.length === 0);
    if (passed.length === 0 || 'route' in transition) return blockers;
    const drafts = await this.askRules(ctx, transition, passed);
    for (const [i, record] of passed.entries()) blockers.set(record, drafts[i]!.problems);
    return blockers;
  }

  /** Reads a record and its past, and again if it moved in the meantime. */
  private async readSnapshot(
    read: ObjectRead,
    id: Key,
  ): Promise<Pick<View, 'record' | 'timers' | 'history'>> {
    const { lifecycle } = this;
    const find = async (): Promise<Row> =>
      (await findRecord(read, id, 'none')) ?? notFound(lifecycle.object, id);
    let before = await find();
    for (let reads = 0; reads < MOST_READS; reads++) {
      const history = await this.readPast(read, before[read.compiled.key] as Key);
      const record = await find();
      if (!(await hasMovedSince(read, lifecycle, record, before))) {
        const [whole] = await read.complete([record]);
        return { record: whole!, timers: await this.listTimers(read, record), history };
      }
      before = record;
    }
    throw new WritegateError(
      'CONFLICT',
      `${lifecycle.object} ${id} is changing too fast to be read. Try again.`,
    );
  }

  private async listTimers(read: ObjectRead, record: Row): Promise<PendingTimer[]> {
    const pending: PendingTimer[] = [];
    for (const timer of this.timers) {
      const found = timer.lifecycle === this.lifecycle && (await timer.findPending(read, record));
      if (found) pending.push(found);
    }
    return pending.sort((a, b) => Date.parse(a.dueAt) - Date.parse(b.dueAt));
  }

  private async readPast({ unit, table }: ObjectRead, key: Key): Promise<View['history']> {
    const { object, columns } = this.lifecycle;
    const entries = await unit.run(readLatestEntries(table, key, columns.field, PAGE_SIZE + 1));
    const runs = await this.runs.list(unit, {
      tables: [table],
      object,
      recordId: String(key),
      kind: 'effect',
      also: await findRunScope(this.core, unit),
      limit: PAGE_SIZE + 1,
    });
    return {
      transitions: entries.slice(0, PAGE_SIZE).reverse(),
      effectRuns: runs.slice(0, PAGE_SIZE).reverse().map(toRun),
      hasEarlierTransitions: entries.length > PAGE_SIZE,
      hasEarlierRuns: runs.length > PAGE_SIZE,
    };
  }

  private async askGuard(ctx: WriteContext, name: string, record: Row): Promise<Problem[]> {
    const { lifecycle } = this;
    const { database, logger } = this.core;
    const trx = ctx.trx
      ? await toKnexTransaction(ctx.trx)
      : ((await database.ambientScope())?.trx ?? database.knex);
    const context = toCallbackContext(lifecycle, { record, input: {}, actor: ctx.actor, trx });
    try {
      return toProblems(await lifecycle.transitions.get(name)!.guard?.(context), 'guard_rejected');
    } catch (error) {
      // One guard's fault must not hide the whole record.
      const id = String(record[this.core.registered(lifecycle.object).compiled.key]);
      logger.error(`The guard of ${name} threw on ${lifecycle.object} ${id}: ${messageOf(error)}`, { error });
      return [{ field: '_record', code: 'guard_failed', message: 'Its guard could not be evaluated.' }];
    }
  }

  /** Asks the rules whose verdict cannot depend on the transition's input. */
  private async askRules(
    ctx: WriteContext,
    transition: Transition,
    records: readonly Row[],
  ): Promise<RowDraft[]> {
    const { object, columns } = this.lifecycle;
    const { field } = columns;
    const others = [...this.core.registered(object).compiled.fields.keys()].filter((name) => name !== field);
    const unknown = 'set' in transition ? others : (transition.accept ?? []);
    const intents = records.map((previous) => ({ previous, data: { [field]: [transition.to].flat()[0] } }));
    const asIfFiring = { ...ctx, trusted: [field], firing: { field, unknown } };
    // What its parents would say may depend on any of its values.
    return this.core.read(object, asIfFiring, async (read) =>
      read.run(foreseeMany(read, field, intents, unknown.length === 0)),
    );
  }
}
