import type { Context } from '../db/context.js';
import { newId } from '../pipeline/ids.js';
import { notFound } from '../pipeline/read.js';
import { Warnings } from '../pipeline/warnings.js';
import { compile } from '../rules/compile.js';
import type { HookContext } from '../rules/hook-context.js';
import { valueCheck } from '../rules/field-checks.js';
import { parseJson } from '../rules/patterns.js';
import { WritegateError, type Problem } from '../schema/errors.js';
import type { InputOf } from '../schema/infer.js';
import { safeLogger, type Logger } from '../schema/logger.js';
import { holdsJson, type ObjectDefinition, type StoredField } from '../schema/object.js';
import { assertFunction, invalidInput, Is, optionsChecker } from '../schema/options.js';
import { isDate, isRow, Refusal, type Key, type Row } from '../schema/row.js';
import { epochMs, parseIso } from '../schema/time.js';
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
  /** The state that a field which is now null last held. */
  lastState?(id: K, field: string): Maybe<string | null | undefined>;
}

export type WrapContext = Pick<Context, 'actor' | 'skipStateMachine' | 'preserveAudit' | 'onWarning'>;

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

/** Drivers give booleans as 0 and 1, numbers and JSON as text, and times as Dates or epoch numbers. */
function reader(field: StoredField): (raw: unknown) => unknown {
  const { kind, definition } = field;
  if (holdsJson(kind)) {
    return (raw) => (typeof raw === 'string' ? (parseJson(raw) ?? raw) : raw);
  }
  const check = valueCheck({
    ...field,
    definition: { type: 'text', scale: kind === 'decimal' ? definition.scale : undefined },
  });
  return (raw) => {
    const isTime = kind === 'datetime' || (kind === 'date' && typeof raw === 'number');
    const value = check(
      isTime && !isDate(raw) ? new Date(parseIso(String(raw))?.ms ?? epochMs(Number(raw))) : raw,
    );
    return value instanceof Refusal ? raw : value;
  };
}

/** Puts an object's checks in front of any data layer. It keeps no history and queues no effects. */
export function wrap<const O extends ObjectDefinition, R extends object, I, K extends Key = Key>(
  object: O,
  layer: DataLayer<R, I, K>,
  { logger, clock = Date.now }: { readonly logger?: Logger; readonly clock?: () => Date | number } = {},
): Wrapped<O, R, I, K> {
  const compiled = compile(object);
  const { name, idType } = compiled.object;
  const readers = [...compiled.fields.values()].map((field) => [field.name, reader(field)] as const);
  const log = safeLogger(logger);
  const hookContext = (ctx: WrapContext): HookContext => {
    const { actor, skipStateMachine, preserveAudit } = checkContext(ctx);
    return { actor, skipStateMachine, preserveAudit, now: new Date(clock()) };
  };
  const warn = (found: readonly Problem[], ctx: WrapContext): void => {
    const warnings = new Warnings(ctx.onWarning);
    for (const warning of found) warnings.add(name, warning);
    warnings.deliver(log);
  };

  async function lastStates(id: K, previous: Row, patch: unknown): Promise<HookContext['lastState']> {
    const last: Record<string, string | null | undefined> = {};
    for (const field of compiled.stateFields) {
      if (!previous[field] && isRow(patch) && patch[field]) last[field] = await layer.lastState?.(id, field);
    }
    return last;
  }

  return {
    async insert(data, ctx = {}) {
      const { values, warnings } = compiled.beforeInsert(data, hookContext(ctx));
      if (idType !== 'increments' && compiled.fields.get(compiled.key)!.definition.type !== 'number')
        values[compiled.key] ??= newId();
      assertFunction((layer as unknown as Row | undefined)?.insert, "The layer's insert");
      const result = await layer.insert(values);
      warn(warnings, ctx);
      return result;
    },

    async update(id, patch, ctx = {}) {
      for (const call of ['get', 'update'])
        assertFunction((layer as unknown as Row | undefined)?.[call], `The layer's ${call}`);
      for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        const stored = ((await layer.get(id)) ?? notFound(name, id)) as Row;
        const unread = compiled.reads.find((field) => stored[field] === undefined);
        if (unread) throw invalidInput(`${name}: the row from get lacks ${unread}, which the rules read.`);
        const previous: Row = {};
        for (const [field, read] of readers)
          previous[field] = stored[field] == null ? null : read(stored[field]);

        const lastState = layer.lastState && (await lastStates(id, previous, patch));
        const { values, warnings } = compiled.beforeUpdate(previous, patch, {
          ...hookContext(ctx),
          lastState,
        });
        const expected = Object.fromEntries(compiled.reads.map((field) => [field, stored[field]]));
        const matched: unknown =
          Object.keys(values).length === 0 || (await layer.update(id, values, expected));
        if (!['boolean', 'number', 'bigint'].includes(typeof matched)) {
          throw invalidInput(`${name}: update must answer whether the row matched, not ${show(matched)}.`);
        }
        if (!matched) continue;
        warn(warnings, ctx);
        return { ...stored, ...values } as R;
      }
      const message = `${name} ${id}: the row did not match \`expected\` in ${MOST_ATTEMPTS} tries. Does update compare nulls and times rightly?`;
      throw new WritegateError('CONFLICT', message, { object: name, id });
    },
  };
}
