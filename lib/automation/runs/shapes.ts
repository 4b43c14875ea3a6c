// The shapes that the definitions of effects, lifecycles and workflows are checked against, where they agree.
import { Type, type TProperties, type TSchema } from '@sinclair/typebox';
import { SchemaError, type SchemaProblem } from '../../schema/errors.js';
import { ExpressionShape } from '../../schema/expression.js';
import { isRow } from '../../schema/row.js';
import { keysShape, shapeProblems, wordShape } from '../../schema/shape.js';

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

/** The shape of a change trigger, which may have more keys. */
export function triggerShape(more: TProperties = {}): TSchema {
  const events = Type.Array(wordShape(['insert', 'update', 'delete']), { minItems: 1 });
  return keysShape({ object: Mention }, { events, when: ExpressionShape, ...more });
}

/** Throws a `SchemaError` if a definition has any problems. */
export function assertNoProblems(subject: string, problems: SchemaProblem[]): void {
  if (problems.length > 0) throw new SchemaError(subject, problems);
}

/** Throws a `SchemaError` unless a definition has its shape. */
export function assertShape(noun: string, shape: TSchema, definition: unknown): void {
  const name = isRow(definition) ? (definition.name ?? definition.key) : undefined;
  const subject = typeof name === 'string' ? `the ${noun} ${name}` : `a nameless ${noun}`;
  assertNoProblems(subject, shapeProblems(shape, definition));
}
