import type { Context } from '../../db/context.js';
import type { Transaction } from '../../db/drivers/knex-transactions.js';
import { findRecord } from '../../pipeline/read.js';
import { insertOne } from '../../records/insert.js';
import type { Actor } from '../../schema/actor.js';
import type { InputOf, RecordOf } from '../../schema/infer.js';
import { lookUp } from '../../schema/look-up.js';
import { isRow, type Key, type Row } from '../../schema/row.js';
import { readHistory } from '../../system/history.js';
import type { EffectPayload } from '../effects/effects.js';
import type { Project } from '../project.js';
import type { RunQueue } from '../runs/queue.js';
import type { Continuer } from '../runs/runner.js';
import { statesIn, type Lifecycle, type StateDefinition } from './definition.js';
import { createExtension } from './extension.js';
import { fire, type Fired, type FireOptions } from './fire.js';
import { BoundLifecycle } from './lifecycle.js';
import { timerSweepTask } from './timers.js';
import { view, type View } from './view.js';
import { arm, countUnarmed } from './waiting.js';

/** A lifecycle as data, for a UI. */
export interface LifecycleOutline {
  name: string;
  title: string;
  object: string;
  field: string;
  initial: string;
  states: Required<StateDefinition>[];
  transitions: { name: string; title: string; from: string[]; to: string[]; manual: boolean }[];
}

type Types<L extends Lifecycle, N> = L extends unknown
  ? N extends L['name']
    ? NonNullable<L['types']>
    : never
  : never;
type Out<L extends Lifecycle, N> = RecordOf<Types<L, N>['object']>;

export interface Lifecycles<L extends Lifecycle = Lifecycle> {
  /** Inserts a record in the initial state. A plain insert does the same. */
  create<N extends L['name']>(
    name: N,
    values: InputOf<Types<L, N>['object']>,
    ctx?: Context,
  ): Promise<Fired<Out<L, N>>>;
  /** Makes a named transition. The record, its history and its runs commit together. */
  fire<N extends L['name']>(
    name: N,
    id: Key,
    transition: Types<L, N>['transition'],
    options?: FireOptions,
  ): Promise<Fired<Out<L, N>>>;
  /** A record, what this actor can do to it, and what has happened to it. */
  view<N extends L['name']>(
    name: N,
    id: Key,
    actor?: Actor,
  ): Promise<View<Out<L, N>, Types<L, N>['state'], Types<L, N>['transition']>>;
  list(): LifecycleOutline[];
  /** How many records are in a state that has a timer, with no time to count their wait from. */
  countUnarmed(name: L['name']): Promise<number>;
  /** Starts the wait of those records now, and gives their number. */
  armTimers(name: L['name']): Promise<number>;
}

function toOutline({ definition, object, columns, transitions }: BoundLifecycle): LifecycleOutline {
  return {
    ...{
      name: definition.name,
      title: definition.title ?? definition.name,
      object,
      field: columns.field,
      initial: definition.initial,
    },
    states: statesIn(definition).map(({ name, title = name, final = false }) => ({ name, title, final })),
    transitions: [...transitions].map(([name, { title = name, from, to, manual }]) => ({
      name,
      title,
      from: [from].flat(),
      to: [to].flat(),
      manual,
    })),
  };
}

/** Fires what follows an effect, unless the record has left the visit of its state in which the effect was queued. */
function createContinuer(project: Project, named: (name: string) => BoundLifecycle): Continuer {
  return async (run, transition, ctx) => {
    if (run.recordId === null) return 'superseded';
    const payload = run.payload as unknown as EffectPayload;
    const lifecycle = named(
      payload.lifecycle ?? project.lifecycleWith(run.object!, transition)?.name ?? transition,
    );
    const queuedAt = lifecycle.versionOf(payload.record);
    const hasLeft = await lifecycle.queue.core.write(lifecycle.object, ctx, async (write) => {
      const record = await findRecord(write, run.recordId, 'update');
      if (!record || lifecycle.versionOf(record) <= queuedAt)
        return !record || lifecycle.versionOf(record) < queuedAt;
      const history = await write.unit.run(readHistory(write.table, run.recordId!, true));
      return history.some(
        ({ field, from, to, version = 0 }) =>
          field === lifecycle.columns.field && version > queuedAt && from !== to,
      );
    });
    if (hasLeft) return 'superseded';
    const result: Row = isRow(run.result) ? run.result : run.result === null ? {} : { result: run.result };
    await fire(
      lifecycle,
      run.recordId,
      transition,
      { trx: ctx.trx, actor: ctx.actor, input: run.status === 'failed' ? { error: run.error } : result },
      { cause: ctx.cause },
    );
    return 'applied';
  };
}

/** Joins a project's lifecycles to the write path and the worker. */
export function installLifecycles(
  queue: RunQueue,
  project: Project,
  guardTransaction: (trx: Transaction) => Transaction,
): Lifecycles {
  const { core } = queue;
  const all = new Map(
    [...project.lifecycles].map(([name, definition]) => [
      name,
      new BoundLifecycle(queue, definition, project, guardTransaction),
    ]),
  );
  const named = (name: string): BoundLifecycle => lookUp(all, 'lifecycle', name);
  const timedStates = ({ definition }: BoundLifecycle): string[] =>
    Object.values(definition.triggers ?? {}).flatMap(({ when }) => when);
  for (const lifecycle of all.values()) {
    core.registered(lifecycle.object).extensions.push(createExtension(lifecycle));
    for (const [name, timer] of Object.entries(lifecycle.definition.triggers ?? {})) {
      queue.sweepTasks.push(...timer.when.map((state) => timerSweepTask(lifecycle, name, timer, state)));
    }
  }
  queue.continuer = createContinuer(project, named);

  return {
    async create(name, values, ctx) {
      const record = await core.write(named(name).object, core.contexts.resolve(ctx), (write) =>
        insertOne(write, values),
      );
      return { record, version: named(name).versionOf(record), replayed: false };
    },
    fire: async (name, id, transition, options) => fire(named(name), id, transition, options),
    view: async (name, id, actor) => view(named(name), id, actor),
    list: () => [...all.values()].map(toOutline),
    async countUnarmed(name) {
      const [{ object, columns }, states] = [named(name), timedStates(named(name))];
      return states.length === 0
        ? 0
        : core.read(object, core.contexts.resolve(), ({ unit, table }) =>
            countUnarmed(unit, table, columns, states),
          );
    },
    async armTimers(name) {
      const [{ object, columns }, states] = [named(name), timedStates(named(name))];
      return states.length === 0
        ? 0
        : core.write(object, core.contexts.resolve(), ({ unit, table }) =>
            arm(unit, table, columns, states, core.now().toISOString()),
          );
    },
  };
}
