import type { CompiledObject } from '../rules/compile.js';
import { isSortable } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { didYouMean, show } from '../schema/wording.js';
import type { SortKey } from '../tables/sorted.js';

type SortTerm<R> = (keyof R & string) | `-${keyof R & string}`;

/** A field's name, with `-` before it for the highest first. Or several, of which each settles the ties of those before. */
export type Sort<R> = SortTerm<R> | readonly SortTerm<R>[];

/** Each field adds up to two statements to a page. */
const MOST_FIELDS = 5;

/** A caller's `sort` and `order` as keys, of which the last is the object's own. */
export function parseSort(
  compiled: CompiledObject,
  sort: string | readonly string[] = [],
  order?: SortKey['direction'],
): SortKey[] {
  const keys = [sort].flat().map((term) => parseTerm(compiled, term));
  if (keys.length > MOST_FIELDS) throw invalidInput(`sort can have at most ${MOST_FIELDS} fields.`);
  const names = keys.map(({ name }) => name);
  const repeated = names.find((name, i) => names.indexOf(name) < i);
  if (repeated !== undefined) throw invalidInput(`sort has ${repeated} more than once.`);

  const own = names.indexOf(compiled.key);
  // With the key going the same way as the field before it, an index can be read backwards.
  if (own === -1)
    return [...keys, { name: compiled.key, direction: order ?? keys.at(-1)?.direction ?? 'asc' }];
  if (order !== undefined && order !== keys[own]!.direction)
    throw invalidInput(`sort and order disagree about ${compiled.key}. Leave order out.`);
  return keys.slice(0, own + 1);
}

function parseTerm({ object, fields, computed }: CompiledObject, term: string): SortKey {
  const name = term.replace(/^-/, '');
  const field = fields.get(name);
  if (field && isSortable(field)) return { name, direction: name === term ? 'asc' : 'desc' };
  const refusal = `${object.name} cannot be sorted by ${show(name)}`;
  if (computed.has(name)) throw invalidInput(`${refusal}, which is computed, and so has no column.`);
  if (field) throw invalidInput(`${refusal}, which is not sortable.`);
  throw invalidInput(`${refusal}, which is not a field.${didYouMean(name, fields.keys())}`);
}
