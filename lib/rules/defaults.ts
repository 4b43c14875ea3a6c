import { actorIdOf } from '../schema/actor.js';
import { isCel } from '../schema/expression.js';
import type { StoredField } from '../schema/object.js';
import { Refusal } from '../schema/row.js';
import { holdsDecimals } from './cel-decimals.js';
import { fromCel } from './cel-values.js';
import { compileCel, describeCelError } from './cel.js';
import type { Draft } from './draft.js';
import type { ValueCheck } from './field-checks.js';

/** Gives a field's default for one insert, already checked. */
export type Default = (draft: Draft) => unknown;

/** Compiles a field's `defaultValue`. Throws an Error if it could never be right. */
export function compileDefault(
  field: StoredField,
  check: ValueCheck,
  fields: ReadonlyMap<string, StoredField>,
): Default | undefined {
  const { name, kind } = field;
  const { defaultValue } = field.definition;
  if (defaultValue === undefined || defaultValue === null) return undefined;
  if (defaultValue === 'current_user') return ({ actor }) => check(actorIdOf(actor));
  if (defaultValue === 'NOW()') {
    if (kind === 'date') return ({ now }) => now.toISOString().slice(0, 10);
    if (kind === 'datetime' || kind === 'time') return ({ now }) => check(now);
    throw new Error('can be NOW() only on a date, datetime or time field.');
  }
  if (isCel(defaultValue)) {
    const program = compileCel(defaultValue, { fields, decimal: holdsDecimals(field) });
    return (draft) => {
      try {
        return check(fromCel(program.evaluate(draft), field));
      } catch (error) {
        const reason = `has a default that could not be evaluated: ${describeCelError(error)}.`;
        return new Refusal('rule_violation', reason, { reason: 'unevaluable' });
      }
    };
  }
  const value = check(defaultValue);
  if (value instanceof Refusal) throw new Error(`is not a valid value: ${name} ${value.reason}`);
  // Checking again gives each record its own copy of a list or an object.
  return typeof value === 'object' ? () => check(value) : () => value;
}
