import { Type } from '@sinclair/typebox';
import type { Row } from '../../schema/row.js';
import { Callback, keysShape } from '../../schema/shape.js';
import type { ChangeTrigger, Limits, Ordering, RunContext } from '../runs/definition.js';
import { assertShape, LIMIT_SHAPES, Title, triggerShape } from '../runs/shapes.js';

export interface EffectContext<R = Row> extends RunContext {
  /** The record as the write left it or, for a delete, as it was. */
  readonly record: R;
  readonly previous: R | null;
  /** The input of the transition that queued it. */
  readonly input: Row;
}

export interface EffectDefinition<R = Row> extends Limits, Ordering {
  readonly name: string;
  run(context: EffectContext<R>): unknown;
  /** The transition to fire, as the system, with the result as its input. */
  readonly onSuccess?: string;
  /** The transition to fire, with `{ error }`, when the tries run out. */
  readonly onFailure?: string;
  readonly on?: ChangeTrigger;
}

const EffectShape = keysShape(
  { name: Title, run: Callback },
  { ...LIMIT_SHAPES, onSuccess: Title, onFailure: Title, on: triggerShape(), ordered: Type.Boolean() },
);

/** Work that runs after a write has committed, at least once. */
export function defineEffect<R = Row>(definition: EffectDefinition<R>): EffectDefinition {
  assertShape('effect', EffectShape, definition);
  return definition as EffectDefinition;
}
