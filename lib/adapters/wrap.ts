import type { Context } from '../db/context.js';
import { makeKey } from '../pipeline/ids.js';
import { notFound } from '../pipeline/read.js';
import { Warnings } from '../pipeline/warnings.js';
import { compile, type CompiledObject, type Verdict } from '../rules/compile.js';
import type { Draft } from '../rules/draft.js';
import { assertHas } from '../rules/given-records.js';
import type { DraftContext, HookContext } from '../rules/hook-context.js';
import { setsClearedState } from '../rules/machines.js';
import { WritegateError, type Problem } from '../schema/errors.js';
import type { InputOf } from '../schema/infer.js';
import { safeLogger, type Logger } from '../schema/logger.js';
import type { ObjectDefinition } from '../schema/object.js';
import { assertFunction, invalidInput, Is, optionsChecker } from '../schema/options.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { show } from '../schema/wording.js';
import { WrappedRelations } from './wrap-related.js';
import { createRowReader, type RowReader } from './wrap-rows.js';

type Maybe<T> = T | PromiseLike<T>;

/** The calls by which `wrap` reaches a data layer. */
export interface DataLayer<R extends object, I, K extends Key = Key> {
  /** The row with this id, or null or undefined. It must have the summaries that the rules read. */
  get(id: K): Maybe<R | null | undefined>;
  insert(values: Row): Maybe<I>;
  /**
   * Sets `values` only if the row still has the values in `expected`, which are as `get` gave them, and
   * answers whether it did: true or false, or the number of rows.
   */
  update(id: K, values: Row, expected: Row): Maybe<boolean | number | bigint>;
  /** Deletes the row only if it still has the values in `expected`, and answers as `update` does. */
  delete?(id: K, expected: Row): Maybe<boolean | number | bigint>;
  /** The row to which the lookup `field` points when it holds `key`, or none. Rules on `parent` and `related` need it. */
  related?(field: string, key: Key): Maybe<object | null | undefined>;
  /** The state that a field which is now null last held. Without it, a state cannot be cleared. */
  lastState?(id: K, field: string): Maybe<State | null | undefined>;
}

export type WrapContext = Pick<Context, 'actor' | 'skipStateMachine' | 'preserveAudit' | 'onWarning'>;

export interface WrapOptions {
  /** The definitions of the objects that its rules and its summaries read. */
  readonly objects?: readonly ObjectDefinition[];
  readonly logger?: Logger;
  readonly clock?: () => Date | number;
}

export interface Wrapped<O extends ObjectDefinition, R, I, K> {
  /** Gives what the layer's `insert` gives. */
  insert(data: InputOf<O>, ctx?: WrapContext): Promise<I>;
  /** Gives the row as it was read, with the written values laid over it. */
  update(id: K, patch: InputOf<O>, ctx?: WrapContext): Promise<R>;
  /** Gives the row as it was read. */
  delete(id: K, ctx?: WrapContext): Promise<R>;
}

/** One try at a write, with the layer's answer. */
interface Attempt {
  readonly matched: unknown;
  readonly result: Row;
  readonly warnings: readonly Problem[];
}

const MOST_ATTEMPTS = 50;

const pick = (row: Row, fields: readonly string[]): Row =>
  Object.fromEntries(fields.map((field) => [field, row[field]]));

const checkContext = optionsChecker<WrapContext>("wrap's ctx", {
  actor: Is.actor,
  skipStateMachine: Is.flag,
  preserveAudit: Is.flag,
  onWarning: Is.callback,
});

const checkWrapOptions = optionsChecker<WrapOptions>("wrap's options", {
  objects: Is.list,
  logger: Is.logger,
  clock: Is.callback,
});

class WrappedLayer<R extends object, I, K extends Key> {
  private readonly name: string;
  private readonly compiled: CompiledObject;
  private readonly relations: WrappedRelations;
  private readonly readRow: RowReader;
  private readonly logger: Required<Logger>;
  private readonly clock: () => Date | number;

  constructor(
    alone: CompiledObject,
    private readonly layer: DataLayer<R, I, K>,
    { objects, logger, clock = Date.now }: WrapOptions,
  ) {
    this.name = alone.object.name;
    this.relations = new WrappedRelations(alone, layer, objects);
    this.compiled = this.relations.compiled;
    this.logger = safeLogger(logger);
    this.clock = clock;
    this.readRow = createRowReader([...this.compiled.fields.values(), ...this.compiled.summaries.values()]);
  }

  async insert(data: unknown, ctx: WrapContext): Promise<I> {
    const { compiled } = this;
    const { values, warnings } = await this.decide(compiled.prepare(null, data, this.draftContext(ctx)));
    const key = values[compiled.key] ?? makeKey(compiled);
    if (key !== undefined) values[compiled.key] = key;
    this.assertLayerHas('insert');
    const result = await this.layer.insert(values);
    this.warn(warnings, ctx);
    return result;
  }

  async update(id: K, patch: unknown, ctx: WrapContext): Promise<R> {
    const { reads, needs } = this.compiled;
    return this.writeUntilMatched('update', id, ctx, async (stored) => {
      const previous = this.toRecord(stored, [...reads, ...needs.update.summaries]);
      const { values, warnings } = await this.judgeUpdate(id, previous, patch, ctx);
      const isEmpty = Object.keys(values).length === 0;
      const matched = isEmpty || (await this.layer.update(id, values, pick(stored, reads)));
      return { matched, result: this.layOver(stored, values), warnings };
    });
  }

  async delete(id: K, ctx: WrapContext): Promise<R> {
    const { deleteReads, needs } = this.compiled;
    return this.writeUntilMatched('delete', id, ctx, async (stored) => {
      const record = this.toRecord(stored, [...deleteReads, ...needs.delete.summaries]);
      const { warnings } = await this.decide(this.compiled.prepareDelete(record, this.draftContext(ctx)));
      const matched = await this.layer.delete!(id, pick(stored, deleteReads));
      return { matched, result: stored, warnings };
    });
  }

  /** With no lock to hold, a write is judged anew whenever the row has changed since it was read. */
  private async writeUntilMatched(
    call: 'update' | 'delete',
    id: K,
    ctx: WrapContext,
    write: (stored: Row) => Promise<Attempt>,
  ): Promise<R> {
    const { name } = this;
    this.assertLayerHas('get');
    this.assertLayerHas(call);
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const stored = ((await this.layer.get(id)) ?? notFound(name, id)) as Row;
      const { matched, result, warnings } = await write(stored);
      if (!['boolean', 'number', 'bigint'].includes(typeof matched)) {
        throw invalidInput(`${name}: ${call} must answer whether the row matched, not ${show(matched)}.`);
      }
      if (!matched) continue;
      this.warn(warnings, ctx);
      return result as R;
    }
    const message = `${name} ${id}: the row did not match \`expected\` in ${MOST_ATTEMPTS} tries. Does ${call} compare nulls and times rightly?`;
    throw new WritegateError('CONFLICT', message, { object: name, id });
  }

  /** The layer's row may hold formulas of its own, which must not be left stale. */
  private layOver(stored: Row, values: Row): Row {
    const row = { ...stored, ...values };
    for (const [name, field] of this.compiled.computed) {
      if (!(name in row) || !field.reads.some((read) => read in values)) continue;
      row[name] = field.valueIn({ previous: this.readRow(row), now: new Date(this.clock()) });
    }
    return row;
  }

  private toRecord(stored: Row, needed: readonly string[]): Row {
    assertHas(stored, needed, `${this.name}: the row from get`);
    return this.readRow(stored);
  }

  private async judgeUpdate(id: K, previous: Row, patch: unknown, ctx: WrapContext): Promise<Verdict> {
    const hasNoHistory = !this.layer.lastState;
    const lastState = hasNoHistory ? undefined : await this.recallLastStates(id, previous, patch);
    const draft = this.compiled.prepare(previous, patch, {
      ...this.draftContext(ctx),
      lastState,
      hasNoHistory,
    });
    this.compiled.countEdit(draft);
    return this.decide(draft);
  }

  private async decide(draft: Draft): Promise<Verdict> {
    return this.compiled.decide(draft, await this.relations.fetch(draft));
  }

  /** Asks the layer only about the cleared state fields that the patch sets. */
  private async recallLastStates(id: K, previous: Row, patch: unknown): Promise<HookContext['lastState']> {
    const last: Record<string, State | null | undefined> = {};
    for (const field of this.compiled.stateFields) {
      if (isRow(patch) && setsClearedState(previous, patch, field))
        last[field] = await this.layer.lastState!(id, field);
    }
    return last;
  }

  private draftContext(ctx: WrapContext): DraftContext {
    const { actor, skipStateMachine, preserveAudit } = checkContext(ctx);
    return { actor, skipStateMachine, preserveAudit, now: new Date(this.clock()) };
  }

  private assertLayerHas(call: 'get' | 'insert' | 'update' | 'delete'): void {
    assertFunction((this.layer as unknown as Row | undefined)?.[call], `The layer's ${call}`);
  }

  private warn(found: readonly Problem[], ctx: WrapContext): void {
    const warnings = new Warnings(ctx.onWarning);
    for (const warning of found) warnings.add(this.name, warning);
    warnings.deliver(this.logger);
  }
}

/** Puts an object's checks in front of any data layer. It takes no locks, keeps no history and queues no effects. */
export function wrap<const O extends ObjectDefinition, R extends object, I, K extends Key = Key>(
  object: O,
  layer: DataLayer<R, I, K>,
  options?: WrapOptions,
): Wrapped<O, R, I, K> {
  const wrapped = new WrappedLayer(compile(object), layer, checkWrapOptions(options));
  return {
    insert: (data, ctx = {}) => wrapped.insert(data, ctx),
    update: (id, patch, ctx = {}) => wrapped.update(id, patch, ctx),
    delete: (id, ctx = {}) => wrapped.delete(id, ctx),
  };
}
