// The shapes that the definitions of effects, lifecycles and workflows are checked against, where they agree.
import { Type, type TSchema } from '@sinclair/typebox';
import { SchemaError } from '../../schema/errors.js';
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

export const triggerShape = (more = {}): TSchema =>
  keysShape(
    { object: Mention },
    {
      events: Type.Array(wordShape(['insert', 'update', 'delete']), { minItems: 1 }),
      when: ExpressionShape,
      ...more,
    },
  );

/** Throws a `SchemaError` unless a definition has its shape. */
export function assertShape(noun: string, shape: TSchema, definition: unknown): void {
  const problems = shapeProblems(shape, definition);
  const name = isRow(definition) ? (definition.name ?? definition.key) : undefined;
  if (problems.length > 0)
    throw new SchemaError(typeof name === 'string' ? `the ${noun} ${name}` : `a nameless ${noun}`, problems);
}
