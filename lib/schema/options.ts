import { WritegateError } from './errors.js';
import { isRow } from './row.js';
import { didYouMean, show } from './wording.js';

export const invalidInput = (message: string): WritegateError => new WritegateError('INVALID_INPUT', message);

/** A caller's options, or none. A misspelt key would silently lose a filter or a transaction, so it is refused. */
export function checkOptions<T extends object>(
  given: T | undefined,
  keys: readonly (keyof T & string)[],
  noun = 'the options',
): Partial<T> {
  if (given !== undefined && !isRow(given))
    throw invalidInput(`Expected an object for ${noun}, not ${show(given)}.`);
  for (const key in given) {
    if (!(keys as readonly string[]).includes(key))
      throw invalidInput(`${show(key)} is not a key of ${noun}.${didYouMean(key, keys)}`);
  }
  return given ?? {};
}

export function assertFunction(given: unknown, name: string): void {
  if (typeof given !== 'function') throw invalidInput(`${name} must be a function, not ${show(given)}.`);
}
