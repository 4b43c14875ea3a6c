// `engine.lifecycles`.
import type { Context } from '../../db/context.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { insertOne } from '../../records/insert.js';
import type { Actor } from '../../schema/actor.js';
import type { GivenInputOf, InputOf, RecordOf } from '../../schema/infer.js';
import type { InputFields } from '../../schema/input-object.js';
import { lookUp } from '../../schema/look-up.js';
import type { ObjectDefinition } from '../../schema/object.js';
import type { Key, Row } from '../../schema/row.js';
import type { RunTable } from '../../system/runs.js';
import { armTimers, countUnarmed } from './arming.js';
import type { Lifecycle } from './definition.js';
import { fire, rehearseFire, toFired, type Fired } from './fire.js';
import type { CompiledLifecycle } from './lifecycle.js';
import { toOutline, type LifecycleOutline } from './outline.js';
import { checkRequest, type FireOptions } from './request.js';
import type { LifecycleTimer } from './timers.js';
import { Viewer, type View } from './view.js';

type Types<L extends Lifecycle, N> = L extends unknown
  ? N extends L['name']
    ? NonNullable<L['types']>
    : never
  : never;
type Out<L extends Lifecycle, N> = RecordOf<Types<L, N>['object']>;
/** The input of the transition `T`. Its `accept` may add any field of the record. */
type In<Inputs, T, O extends ObjectDefinition> = T extends keyof Inputs
  ? Inputs[T] extends InputFields
    ? GivenInputOf<Inputs[T]> & Omit<InputOf<O>, keyof Inputs[T]>
    : Row
  : Row;

/** The options may be left out only if the input may. */
type OptionsFor<I> =
  Record<never, never> extends I
    ? [options?: FireOptions<I>]
    : [options: FireOptions<I> & { readonly input: I }];

export interface Lifecycles<L extends Lifecycle = Lifecycle> {
  /** Inserts a record in the initial state. A plain insert does the same. */
  create<N extends L['name']>(
    name: N,
    values: InputOf<Types<L, N>['object']>,
    ctx?: Context,
  ): Promise<Fired<Out<L, N>>>;
  /** Makes a named transition. The record, its history and its runs commit together. */
  fire<N extends L['name'], T extends Types<L, N>['transition']>(
    name: N,
    id: Key,
    transition: T,
    ...options: OptionsFor<In<Types<L, N>['inputs'], T, Types<L, N>['object']>>
  ): Promise<Fired<Out<L, N>>>;
  /** A record, what this actor can do to it, and what has happened to it. */
  view<N extends L['name']>(
    name: N,
    id: Key,
    actor?: Actor,
  ): Promise<View<Out<L, N>, Types<L, N>['state'], Types<L, N>['transition']>>;
  list(): LifecycleOutline[];
  /** How many records are in a state that has a timer, with no time to count their wait from. */
  countUnarmed(name: L['name'], ctx?: Context): Promise<number>;
  /** Starts the wait of those records now, and gives their number. */
  armTimers(name: L['name'], ctx?: Context): Promise<number>;
}

/** By engine, the viewer of each lifecycle. A list asks it about records that have been read already. */
export const viewersByCore = new WeakMap<EngineCore, (lifecycle: string) => Viewer>();

export function createLifecycles(
  core: EngineCore,
  runs: RunTable,
  lifecycles: ReadonlyMap<string, CompiledLifecycle>,
  timers: readonly LifecycleTimer[],
): Lifecycles {
  const named = (name: string): CompiledLifecycle => lookUp(lifecycles, 'lifecycle', name);
  const viewerOf = (name: string): Viewer => new Viewer(core, runs, named(name), timers);
  viewersByCore.set(core, viewerOf);
  return {
    async create(name, values, given) {
      const lifecycle = named(name);
      const ctx = core.contexts.resolve(given);
      return core.write(lifecycle.object, ctx, async (write) =>
        toFired(write, lifecycle, await insertOne(write, values), false),
      );
    },
    async fire(name, id, transition, ...[options]) {
      const lifecycle = named(name);
      const { request, ctx } = checkRequest(core, lifecycle, id, transition, options);
      if (ctx.isDryRun) return rehearseFire(core, ctx, request);
      return core.write(lifecycle.object, ctx, (write) => fire(write, request));
    },
    view: async (name, id, actor) => viewerOf(name).view(id, actor),
    list: () =>
      [...lifecycles.values()].map((lifecycle) =>
        toOutline(lifecycle, core.registered(lifecycle.object).compiled.object),
      ),
    countUnarmed: async (name, ctx) => countUnarmed(core, named(name), ctx),
    armTimers: async (name, ctx) => armTimers(core, named(name), ctx),
  };
}
