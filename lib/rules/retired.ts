import { show } from '../schema/wording.js';
import type { Check } from './rule-types/rule-type.js';

const asList = (value: unknown): string[] => (value == null ? [] : [value].flat().map(String));

/**
 * Keeps records out of a field's retired options and states, also where no machine would. What is exempt from
 * machines is exempt from this, since old data may well hold such a value.
 */
export function checkRetired(field: string, retired: readonly string[]): Check {
  return {
    reads: [field],
    judge({ values, previous, problems, skipStateMachine }) {
      if (skipStateMachine || values[field] === undefined) return undefined;
      const held = asList(previous?.[field]);
      const option = asList(values[field]).find((value) => retired.includes(value) && !held.includes(value));
      // A machine's refusal says more: it lists the states that are allowed.
      if (option === undefined || problems.some((problem) => problem.field === field)) return undefined;
      const message = `${show(option)} is retired, so it cannot be chosen for ${field}.`;
      return { field, code: 'invalid_option', message, constraint: { option } };
    },
  };
}
