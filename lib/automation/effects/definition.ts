import { Type, type TSchema } from '@sinclair/typebox';
import { SchemaError } from '../../schema/errors.js';
import { ExpressionShape, type Expression } from '../../schema/expression.js';
import type { ObjectDefinition } from '../../schema/object.js';
import { isRow, type Row } from '../../schema/row.js';
import { Callback, keysShape, shapeProblems, wordShape } from '../../schema/shape.js';

/** What `createEngine({ services })` was given. Type yours with `declare module 'writegate'`. */
export interface Services {
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- with unknown, no interface of the user's would fit
  readonly [name: string]: any;
}

export interface RetryPolicy {
  /** The number of tries in all. The default is 3. */
  readonly attempts?: number;
  /** The wait before the second try. The default is a second. */
  readonly backoffMs?: number;
  /** By how much each wait grows. The default is 2. */
  readonly factor?: number;
  /** The longest wait. The default is an hour. */
  readonly maxMs?: number;
}

/** How one step of a run is tried. */
export interface Limits {
  readonly retry?: RetryPolicy;
  /** How long one try may take. The default is ten minutes. */
  readonly timeoutMs?: number;
}

/** What every handler gets. `writegate` adds `engine`, whose writes carry this run as their cause. */
export interface RunContext {
  readonly services: Services;
  /** Aborts on a timeout, on a cancel and when the lease is lost. */
  readonly signal: AbortSignal;
  /** The same on every try of one run. */
  readonly idempotencyKey: string;
  /** From 1. */
  readonly attempt: number;
}

export interface EffectContext<R = Row> extends RunContext {
  /** The record as the write left it or, for a delete, as it was. */
  readonly record: R;
  readonly previous: R | null;
  /** The input of the transition that queued it. */
  readonly input: Row;
}

/** The changes of a record that start a run. */
export interface ChangeTrigger {
  readonly object: string | ObjectDefinition;
  /** The default is all three. */
  readonly events?: readonly ('insert' | 'update' | 'delete')[];
  /** CEL over `record` and `previous`. True means run. */
  readonly when?: Expression;
}

export interface EffectDefinition<R = Row> extends Limits {
  readonly name: string;
  run(context: EffectContext<R>): unknown;
  /** The transition to fire, as the system, with the result as its input. */
  readonly onSuccess?: string;
  /** The transition to fire, with `{ error }`, when the tries run out. */
  readonly onFailure?: string;
  readonly on?: ChangeTrigger;
}
export const Title = Type.String({
  pattern: '^[^\\s\\0][^\\0]{0,99}$',
  expected: 'a name of 1 to 100 characters',
});
/** A definition, or its name. */
export const Mention = Type.Union([Title, Type.Object({ name: Type.String() })], {
  expected: 'a definition or its name',
});

const Ms = Type.Number({ minimum: 0, maximum: 2 ** 31 - 1, expected: 'milliseconds, from 0 to 24 days' });

export const LIMIT_SHAPES = {
  retry: keysShape(
    {},
    { attempts: Type.Integer({ minimum: 1 }), backoffMs: Ms, factor: Type.Number({ minimum: 1 }), maxMs: Ms },
  ),
  timeoutMs: Ms,
};

export const triggerShape = (more = {}): TSchema =>
  keysShape(
    { object: Mention },
    {
      events: Type.Array(wordShape(['insert', 'update', 'delete']), { minItems: 1 }),
      when: ExpressionShape,
      ...more,
    },
  );

const EffectShape = keysShape(
  { name: Title, run: Callback },
  { ...LIMIT_SHAPES, onSuccess: Title, onFailure: Title, on: triggerShape() },
);

export const nameOf = (mention: string | { readonly name: string }): string =>
  typeof mention === 'string' ? mention : mention.name;

/** Throws a `SchemaError` unless a definition has its shape. */
export function assertShape(noun: string, shape: TSchema, definition: unknown): void {
  const problems = shapeProblems(shape, definition);
  const name = isRow(definition) ? (definition.name ?? definition.key) : undefined;
  if (problems.length > 0)
    throw new SchemaError(typeof name === 'string' ? `the ${noun} ${name}` : `a nameless ${noun}`, problems);
}

/** Work that runs after a write has committed, at least once. */
export function defineEffect<R = Row>(definition: EffectDefinition<R>): EffectDefinition {
  assertShape('effect', EffectShape, definition);
  return definition as EffectDefinition;
}
