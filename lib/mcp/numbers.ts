import { listNumbers, mayBeRounded } from '../http/parsed-body.js';
import { storedFields, type ObjectDefinition } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';

/**
 * Refuses a number that may not be the one that the model wrote. Most clients read its arguments as doubles and spell
 * them anew, so digits can be gone before they reach us.
 */
export function assertDigitsKept(object: ObjectDefinition, values: Row = {}): void {
  const fields = storedFields(object);
  for (const [name, value] of Object.entries(values)) {
    for (const [, number] of listNumbers(value, name)) {
      if (!mayBeRounded(number, Infinity, fields.get(name))) continue;
      const advice = fields.get(name)?.kind === 'number' ? 'Round it to 15 digits.' : 'Send it as a string.';
      throw invalidInput(`${name} arrived as ${number}, and may have lost digits on its way. ${advice}`);
    }
  }
}
