import type { Context } from '../db/context.js';
import { makeKey } from '../pipeline/ids.js';
import { notFound } from '../pipeline/read.js';
import { Warnings } from '../pipeline/warnings.js';
import { compile, type CompiledObject, type Verdict } from '../rules/compile.js';
import type { DraftContext, HookContext } from '../rules/hook-context.js';
import { valueCheck, type ValueCheck } from '../rules/field-checks.js';
import { setsClearedState } from '../rules/machines.js';
import { parseJson } from '../rules/patterns.js';
import { WritegateError, type Problem } from '../schema/errors.js';
import type { InputOf } from '../schema/infer.js';
import { safeLogger, type Logger } from '../schema/logger.js';
import { holdsJson, type ObjectDefinition, type StoredField } from '../schema/object.js';
import { assertFunction, invalidInput, Is, optionsChecker } from '../schema/options.js';
import { integerAsText, isDate, isRow, Refusal, type Key, type Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { epochMs, formatInstant, parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';

type Maybe<T> = T | PromiseLike<T>;

/** The three calls by which `wrap` reaches a data layer. */
export interface DataLayer<R extends object, I, K extends Key = Key> {
  /** The row with this id, or null or undefined. */
  get(id: K): Maybe<R | null | undefined>;
  insert(values: Row): Maybe<I>;
  /**
   * Sets `values` only if the row still has the values in `expected`, which are as `get` gave them, and
   * answers whether it did: true or false, or the number of rows.
   */
  update(id: K, values: Row, expected: Row): Maybe<boolean | number | bigint>;
  /** The state that a field which is now null last held. Without it, a state cannot be cleared. */
  lastState?(id: K, field: string): Maybe<State | null | undefined>;
}

export type WrapContext = Pick<Context, 'actor' | 'skipStateMachine' | 'preserveAudit' | 'onWarning'>;

export interface WrapOptions {
  readonly logger?: Logger;
  readonly clock?: () => Date | number;
}

export interface Wrapped<O extends ObjectDefinition, R, I, K> {
  /** Gives what the layer's `insert` gives. */
  insert(data: InputOf<O>, ctx?: WrapContext): Promise<I>;
  /** Gives the row as it was read, with the written values laid over it. */
  update(id: K, patch: InputOf<O>, ctx?: WrapContext): Promise<R>;
}

const MOST_ATTEMPTS = 50;

const checkContext = optionsChecker<WrapContext>("wrap's ctx", {
  actor: Is.actor,
  skipStateMachine: Is.flag,
  preserveAudit: Is.flag,
  onWarning: Is.callback,
});

const checkWrapOptions = optionsChecker<WrapOptions>("wrap's options", {
  logger: Is.logger,
  clock: Is.callback,
});

/** Drivers give booleans as 0 and 1, numbers and JSON as text, and times as Dates or epoch numbers. */
function createReader(field: StoredField): ValueCheck {
  const { kind, definition } = field;
  if (holdsJson(kind)) {
    return (raw) => (typeof raw === 'string' ? (parseJson(raw) ?? raw) : raw);
  }
  if (kind === 'text') return integerAsText;
  // Only the type is checked, since a stored value may break today's limits and options.
  const scale = kind === 'decimal' ? definition.scale : undefined;
  const check = valueCheck({ ...field, definition: { type: 'text', scale } });
  return (raw) => {
    const isTime = kind === 'datetime' || (kind === 'date' && typeof raw === 'number');
    const value = check(isTime ? toInstant(raw) : raw);
    return value instanceof Refusal ? raw : value;
  };
}

function toInstant(raw: unknown): Date | string {
  if (isDate(raw)) return raw;
  const time = parseIso(String(raw));
  return time ? formatInstant(time.ms, time.micros) : new Date(epochMs(Number(raw)));
}

class WrappedLayer<R extends object, I, K extends Key> {
  private readonly name: string;
  private readonly readers = new Map<string, ValueCheck>();
  private readonly logger: Required<Logger>;
  private readonly clock: () => Date | number;

  constructor(
    private readonly compiled: CompiledObject,
    private readonly layer: DataLayer<R, I, K>,
    { logger, clock = Date.now }: WrapOptions,
  ) {
    this.name = compiled.object.name;
    this.logger = safeLogger(logger);
    this.clock = clock;
    for (const field of compiled.fields.values()) this.readers.set(field.name, createReader(field));
  }

  async insert(data: unknown, ctx: WrapContext): Promise<I> {
    const { compiled } = this;
    const { values, warnings } = compiled.verdict(null, data, this.draftContext(ctx));
    const key = values[compiled.key] ?? makeKey(compiled);
    if (key !== undefined) values[compiled.key] = key;
    this.assertLayerHas('insert');
    const result = await this.layer.insert(values);
    this.warn(warnings, ctx);
    return result;
  }

  /** With no lock to hold, a write is judged anew whenever the row has changed since it was read. */
  async update(id: K, patch: unknown, ctx: WrapContext): Promise<R> {
    const { name } = this;
    this.assertLayerHas('get');
    this.assertLayerHas('update');
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const stored = ((await this.layer.get(id)) ?? notFound(name, id)) as Row;
      const { values, warnings } = await this.judgeUpdate(id, this.toRecord(stored), patch, ctx);
      if (await this.updateIfUnchanged(id, values, stored)) {
        this.warn(warnings, ctx);
        return { ...stored, ...values } as R;
      }
    }
    const message = `${name} ${id}: the row did not match \`expected\` in ${MOST_ATTEMPTS} tries. Does update compare nulls and times rightly?`;
    throw new WritegateError('CONFLICT', message, { object: name, id });
  }

  private toRecord(stored: Row): Row {
    const unread = this.compiled.reads.find((field) => stored[field] === undefined);
    if (unread) throw invalidInput(`${this.name}: the row from get lacks ${unread}, which the rules read.`);
    const record: Row = {};
    for (const [field, read] of this.readers) {
      record[field] = stored[field] == null ? null : read(stored[field]);
    }
    return record;
  }

  private async judgeUpdate(id: K, previous: Row, patch: unknown, ctx: WrapContext): Promise<Verdict> {
    const hasNoHistory = !this.layer.lastState;
    const lastState = hasNoHistory ? undefined : await this.recallLastStates(id, previous, patch);
    return this.compiled.verdict(previous, patch, { ...this.draftContext(ctx), lastState, hasNoHistory });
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

  private async updateIfUnchanged(id: K, values: Row, stored: Row): Promise<boolean> {
    if (Object.keys(values).length === 0) return true;
    const expected = Object.fromEntries(this.compiled.reads.map((field) => [field, stored[field]]));
    const matched: unknown = await this.layer.update(id, values, expected);
    if (!['boolean', 'number', 'bigint'].includes(typeof matched)) {
      throw invalidInput(`${this.name}: update must answer whether the row matched, not ${show(matched)}.`);
    }
    return Boolean(matched);
  }

  private draftContext(ctx: WrapContext): DraftContext {
    const { actor, skipStateMachine, preserveAudit } = checkContext(ctx);
    return { actor, skipStateMachine, preserveAudit, now: new Date(this.clock()) };
  }

  private assertLayerHas(call: 'get' | 'insert' | 'update'): void {
    assertFunction((this.layer as unknown as Row | undefined)?.[call], `The layer's ${call}`);
  }

  private warn(found: readonly Problem[], ctx: WrapContext): void {
    const warnings = new Warnings(ctx.onWarning);
    for (const warning of found) warnings.add(this.name, warning);
    warnings.deliver(this.logger);
  }
}

/** Puts an object's checks in front of any data layer. It keeps no history and queues no effects. */
export function wrap<const O extends ObjectDefinition, R extends object, I, K extends Key = Key>(
  object: O,
  layer: DataLayer<R, I, K>,
  options?: WrapOptions,
): Wrapped<O, R, I, K> {
  const wrapped = new WrappedLayer(compile(object), layer, checkWrapOptions(options));
  return {
    insert: (data, ctx = {}) => wrapped.insert(data, ctx),
    update: (id, patch, ctx = {}) => wrapped.update(id, patch, ctx),
  };
}
