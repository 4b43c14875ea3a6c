import { resolve } from 'node:path';
import type { Jiti } from 'jiti';
import { messageOf } from '../schema/errors.js';
import { isRow, type Row } from '../schema/row.js';
import { countJsonValues, parseExactJson } from './json.js';
import type { Path } from './json-stream.js';
import { LOAD_LIMITS, LoadSize, SCHEMA_LIMITS } from './load-size.js';
import { FileError, fileSource, chooseFormat, wholeText, type Position } from './source.js';

/** What a module, a JSON file or a YAML file holds: one definition, or a list of them. */
export interface Document {
  readonly values: { readonly value: unknown; readonly path: Path }[];
  /** Where each path is, or else the nearest thing around it. A module has no such places. */
  readonly locate?: (paths: readonly Path[]) => Promise<(Position | undefined)[]>;
}

const LARGEST = { json: LOAD_LIMITS.characters, yaml: 20e6 };

/** Modules that a loaded file gets in place of those that it would find itself. */
export const providedModules: Row = {};
let jiti: Jiti | undefined;

/** Loads a TypeScript or JavaScript module. */
export async function importModule(file: string): Promise<Row> {
  jiti ??= (await import('jiti')).createJiti(import.meta.url, {
    interopDefault: false,
    virtualModules: providedModules,
  });
  return jiti.import(resolve(file));
}

const listed = (value: unknown, path: Path): Document['values'] =>
  Array.isArray(value)
    ? value.map((item: unknown, i) => ({ value: item, path: [...path, i] }))
    : [{ value, path }];

/**
 * Reads a file of definitions. Of a module's exports, it takes those that `isWanted`. Seeds are counted into the
 * `size` of their load, and a schema file by itself.
 */
export async function readDocument(
  file: string,
  isWanted: (value: unknown) => boolean,
  encoding?: string,
  size = new LoadSize(SCHEMA_LIMITS),
): Promise<Document> {
  const format = chooseFormat(
    file,
    ['ts', 'mts', 'cts', 'js', 'mjs', 'cjs', 'json', 'yaml'],
    'A seed may also be csv, tsv or jsonl.',
  );
  if (format === 'json' || format === 'yaml') {
    const read = (): Promise<string> => wholeText(fileSource(file), LARGEST[format], encoding);
    const text = await read();
    size.add(file, 'characters', text.length);
    const values = await (format === 'json' ? readJson : readYaml)(file, text, size);
    // The text is read again if there is a fault to place, so that it takes no memory during a load.
    return { values, locate: async (paths) => locate(format, await read(), paths) };
  }
  const exported = await importModule(file);
  const all = [
    ...Object.entries(exported).flatMap(([name, value]) => listed(value, [name])),
    { value: exported, path: [] },
  ];
  return {
    values: all.filter(
      ({ value }, i) => isWanted(value) && all.findIndex((other) => other.value === value) === i,
    ),
  };
}

async function readJson(file: string, text: string, size: LoadSize): Promise<Document['values']> {
  size.add(file, 'values', countJsonValues(text));
  try {
    return listed(parseExactJson(text), []);
  } catch (error) {
    const { locateJsonFault } = await import('./json-positions.js');
    const cause = messageOf(error).replace(/( in JSON at position|, (\.\.\.)?").*/s, '');
    throw new FileError(file, `it is not valid JSON: ${cause}.`, locateJsonFault(text));
  }
}

async function readYaml(file: string, text: string, size: LoadSize): Promise<Document['values']> {
  const { parseYaml } = await import('./yaml.js');
  const value = parseYaml(file, text);
  // Aliases can make its texts longer than the file, which has been counted.
  size.add(file, 'characters', Math.max(0, size.addValue(file, value) - text.length));
  return isRow(value) || Array.isArray(value) ? listed(value, []) : [];
}

/** What finds places is needed only where there is a fault, so it is loaded only then. */
async function locate(
  format: 'json' | 'yaml',
  text: string,
  paths: readonly Path[],
): Promise<(Position | undefined)[]> {
  if (format === 'json') return (await import('./json-positions.js')).locateInJson(text, paths);
  return (await import('./yaml-positions.js')).locateInYaml(text, paths);
}
