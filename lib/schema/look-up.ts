import { WritegateError } from './errors.js';
import { didYouMean, show } from './wording.js';

/** The entry of this name, or an error such as `OBJECT_NOT_FOUND` that suggests one. */
export function lookUp<T>(known: ReadonlyMap<string, T>, noun: string, name: string): T {
  const found = known.get(name);
  if (found) return found;
  const message = `There is no ${noun} ${show(name)}.${didYouMean(name, known.keys())}`;
  throw new WritegateError(`${noun.toUpperCase()}_NOT_FOUND`, message, { [noun]: name });
}
