import { Type } from '@sinclair/typebox';
import { isRow } from './row.js';
import { freeKeys, keysShape } from './shape.js';

/** CEL source, marked as such so that it can stand where a literal could. */
export interface CelExpression {
  readonly dialect: 'cel';
  readonly source: string;
}

/** A CEL condition. */
export type Expression = string | CelExpression;

export const ExpressionShape = Type.Union(
  [Type.String(), keysShape({ dialect: Type.Literal('cel'), source: Type.String() }, freeKeys('meta'))],
  { expected: 'CEL, as text or as cel`…`' },
);

/** A field's `requiredWhen` or `readonlyWhen`, alone or with what to tell whoever it refuses. */
export type FieldCondition = Expression | { readonly condition: Expression; readonly message?: string };

export function splitCondition(given: FieldCondition): { condition: Expression; message?: string } {
  return typeof given === 'object' && 'condition' in given ? given : { condition: given };
}

/** Marks CEL source. Interpolated values become CEL literals, never source. */
export function cel(strings: TemplateStringsArray, ...values: unknown[]): CelExpression {
  const source = strings.raw.reduce((text, part, i) => text + JSON.stringify(values[i - 1] ?? null) + part);
  return { dialect: 'cel', source };
}

/** `cel`, by the name that reads well for a predicate. */
export const P = cel;

export function isCel(value: unknown): value is CelExpression {
  return isRow(value) && value.dialect === 'cel' && typeof value.source === 'string';
}

export function sourceOf(expression: Expression): string {
  return typeof expression === 'string' ? expression : expression.source;
}
