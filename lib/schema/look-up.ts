import { WritegateError } from './errors.js';
import { didYouMean, show } from './wording.js';

const NOT_FOUND = {
  object: 'OBJECT_NOT_FOUND',
  field: 'FIELD_NOT_FOUND',
  lifecycle: 'LIFECYCLE_NOT_FOUND',
  workflow: 'WORKFLOW_NOT_FOUND',
} as const;

/** The entry of this name, or an error such as `OBJECT_NOT_FOUND` that suggests one. */
export function lookUp<T>(known: ReadonlyMap<string, T>, noun: keyof typeof NOT_FOUND, name: string): T {
  const found = known.get(name);
  if (found) return found;
  const message = `There is no ${noun} ${show(name)}.${didYouMean(name, known.keys())}`;
  throw new WritegateError(NOT_FOUND[noun], message, { [noun]: name });
}
