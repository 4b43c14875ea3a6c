import { checkJson } from '../../rules/json-value.js';
import { WritegateError } from '../../schema/errors.js';
import { invalidInput } from '../../schema/options.js';
import { Refusal } from '../../schema/row.js';

const LARGEST_INPUT = 65_536;

/** The input of a transition or a workflow, as it will be stored. */
export function checkInput(given: unknown): unknown {
  const input = checkJson(given);
  if (input instanceof Refusal) throw invalidInput(`The input ${input.reason}`);
  const bytes = Buffer.byteLength(JSON.stringify(input));
  if (bytes <= LARGEST_INPUT) return input;
  const message = `The input is ${bytes} bytes of JSON, and at most ${LARGEST_INPUT} are taken.`;
  throw new WritegateError('INPUT_TOO_LARGE', message, { bytes });
}
