// Reads filters from a query: `status=open`, `due.lt=2027-01-01`, `status.in=sent,overdue` and `q=acme`.
import type { Call } from '../operations/call.js';
import { assertFilterable, type SelectionRequest } from '../operations/scan.js';
import { OPERATORS } from '../rules/filter.js';
import type { CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { formatList, show } from '../schema/wording.js';

const PREFIX = 'filter.';
const SUFFIXES = OPERATORS.map((operator) => operator.slice(1));

/** An empty value means null. */
const toValue = (text: string): string | null => (text === '' ? null : text);

/** Values with commas between them. Within one, `\,` is a comma and `\\` a backslash. */
function parseList(parameter: string, text: string): (string | null)[] {
  const items = [''];
  for (const [piece] of text.matchAll(/\\[,\\]|[^]/g)) {
    if (piece === '\\')
      throw invalidInput(`In ${show(parameter)}, a backslash must come before a comma or a backslash.`);
    if (piece === ',') items.push('');
    else items[items.length - 1] += piece.at(-1)!;
  }
  return items.map(toValue);
}

function parseParameter(
  call: Call,
  object: CheckedObject,
  parameter: string,
): { name: string; suffix: string } {
  // A field may itself be called `filter`.
  const isOwnTest =
    Object.hasOwn(object.fields, 'filter') && SUFFIXES.includes(parameter.slice(PREFIX.length));
  const bare = parameter.startsWith(PREFIX) && !isOwnTest ? parameter.slice(PREFIX.length) : parameter;
  const [name = '', ...rest] = bare.split('.');
  assertFilterable(call, object, name);
  const suffix = rest.length > 0 ? rest.join('.') : 'eq';
  if (SUFFIXES.includes(suffix)) return { name, suffix };
  throw invalidInput(`${show(parameter)} has no test that is known. There are: ${formatList(SUFFIXES)}.`);
}

/** Takes the parameters that are not the route's own options. */
export function parseSelection(
  call: Call,
  object: CheckedObject,
  { q: search, ...filters }: Record<string, string>,
): SelectionRequest {
  const where = new Map<string, Row>();
  for (const [parameter, text] of Object.entries(filters)) {
    const { name, suffix } = parseParameter(call, object, parameter);
    const tests = where.getOrInsertComputed(name, () => ({}));
    if (`$${suffix}` in tests) throw invalidInput(`${show(parameter)} repeats another parameter's test.`);
    tests[`$${suffix}`] = suffix === 'in' || suffix === 'nin' ? parseList(parameter, text) : toValue(text);
  }
  return { where: Object.fromEntries(where), search };
}
