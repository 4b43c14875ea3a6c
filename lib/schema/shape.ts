import { Type, type TObject, type TProperties, type TSchema } from '@sinclair/typebox';
import { Errors, ValueErrorType, type ValueError } from '@sinclair/typebox/errors';
import type { SchemaProblem } from './errors.js';
import { didYouMean, formatList, show } from './wording.js';

/** An object with these keys and no others. Only the keys of `required` must be there. */
export function keysShape(required: TProperties, optional: TProperties = {}): TObject {
  const rest = Object.entries(optional).map(([key, shape]) => [key, Type.Optional(shape)] as const);
  return Type.Object({ ...required, ...Object.fromEntries(rest) }, { additionalProperties: false });
}

/** One of these words. */
export function wordShape(words: readonly string[]): TSchema {
  return Type.Union(
    words.map((word) => Type.Literal(word)),
    { words },
  );
}

/** Keys that are kept whatever they hold. */
export function freeKeys(...names: readonly string[]): TProperties {
  return Object.fromEntries(names.map((name) => [name, Type.Unknown()]));
}

/** A name that is safe as an identifier on every database. */
export const NameShape = Type.String({
  pattern: '^[A-Za-z_][A-Za-z0-9_]{0,62}$',
  expected: 'a name of up to 63 letters, digits and underscores that does not start with a digit',
});

/** The path of a key or an index under `path`. */
export function pathTo(path: string, key: string | number): string {
  if (typeof key === 'number' || /^\d+$/.test(key)) return `${path}[${key}]`;
  return path === '' ? key : `${path}.${key}`;
}

/**
 * Everything about a value that departs from a shape, one problem a path. A shape may carry `expected`
 * (what to call it in a message) and `hints` (what to say of particular unknown keys).
 */
export function shapeProblems(shape: TSchema, value: unknown, path = ''): SchemaProblem[] {
  const found = new Map<string, string>();
  const visit = (errors: Iterable<ValueError>): void => {
    for (const error of errors) {
      // Of a union's branches, one that fails further in is the one that the author meant.
      const meant = error.errors.map((branch) => [...branch]).find((all) => all[0]?.path !== error.path);
      if (meant) visit(meant);
      else if (!found.has(error.path)) found.set(error.path, explain(error));
    }
  };
  visit(Errors(shape, value));
  return [...found].map(([pointer, message]) => ({
    path: splitPointer(pointer).reduce(pathTo, path),
    message,
  }));
}

/** The keys of a JSON Pointer such as `/fields/status`. */
function splitPointer(pointer: string): string[] {
  const escapedKeys = pointer.split('/').slice(1);
  return escapedKeys.map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  integer: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  Function: 'a function',
};

interface Annotated {
  type?: string;
  properties?: object;
  minimum?: number;
  words?: string[];
  expected?: string;
  hints?: Record<string, string>;
}

function explain({ type, schema, path, value, message }: ValueError): string {
  const { properties = {}, words, expected, hints = {}, minimum, type: name = '' } = schema as Annotated;
  const key = path.slice(path.lastIndexOf('/') + 1);
  if (type === ValueErrorType.ObjectRequiredProperty) return 'is required.';
  if (type === ValueErrorType.ObjectAdditionalProperties) {
    const hint = Object.hasOwn(hints, key) ? ` ${hints[key]}` : didYouMean(key, Object.keys(properties));
    return `is not a known key.${hint}`;
  }
  if (words) return `must be one of ${formatList(words)}, not ${show(value)}.${didYouMean(value, words)}`;
  if (type === ValueErrorType.ArrayMinItems || type === ValueErrorType.StringMinLength) return 'is empty.';
  if (expected !== undefined) return `must be ${expected}, not ${show(value)}.`;
  const wanted = TYPE_NAMES[name];
  if (wanted === undefined) return `is not valid (${message.toLowerCase()}).`;
  return `must be ${wanted}${minimum === undefined ? '' : ` of at least ${minimum}`}, not ${show(value)}.`;
}

export const Callback = Type.Function([], Type.Unknown());

/** knex reads a dot as the end of a table's name, and a question mark as a parameter. */
export const ColumnShape = Type.String({
  pattern: '^[^.?"`\\x00]+$',
  expected: 'the name of a column, with no dot, question mark or quote',
});
