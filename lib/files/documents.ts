import { resolve } from 'node:path';
import type { Jiti } from 'jiti';
import { messageOf } from '../schema/errors.js';
import { isRow, type Row } from '../schema/row.js';
import { exactNumber, parseExactJson } from './json.js';
import type { Path } from './json-stream.js';
import { FileError, fileSource, chooseFormat, wholeText, type Position } from './source.js';

/** What a module, a JSON file or a YAML file holds: one definition, or a list of them. */
export interface Document {
  readonly values: { readonly value: unknown; readonly path: Path }[];
  /** Where each path is, or else the nearest thing around it. A module has no such places. */
  readonly locate?: (paths: readonly Path[]) => Promise<(Position | undefined)[]>;
}

const LARGEST = { json: 200e6, yaml: 20e6 };
const MOST_ALIASES = 10_000;
const DEEPEST_YAML = 100;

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

/** Reads a file of definitions. Of a module's exports, it takes those that `isWanted`. */
export async function readDocument(
  file: string,
  isWanted: (value: unknown) => boolean,
  encoding?: string,
): Promise<Document> {
  const format = chooseFormat(
    file,
    ['ts', 'mts', 'cts', 'js', 'mjs', 'cjs', 'json', 'yaml'],
    'A seed may also be csv, tsv or jsonl.',
  );
  if (format === 'json' || format === 'yaml') {
    const text = await wholeText(fileSource(file), LARGEST[format], encoding);
    return format === 'json' ? jsonDocument(file, text) : yamlDocument(file, text);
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

async function jsonDocument(file: string, text: string): Promise<Document> {
  const places = async (paths: readonly Path[]): Promise<Map<string, Position>> =>
    (await import('./json-stream.js')).locateInJson(text, paths);
  const locate = async (paths: readonly Path[]): Promise<(Position | undefined)[]> => {
    const found = await places(paths);
    return paths.map((path) =>
      [0, ...path].map((_, length) => found.get(JSON.stringify(path.slice(0, length)))).findLast(Boolean),
    );
  };
  try {
    return { values: listed(parseExactJson(text), []), locate };
  } catch (error) {
    const reason = `it is not valid JSON: ${messageOf(error).replace(/( in JSON at position|, (\.\.\.)?").*/s, '')}.`;
    throw new FileError(file, reason, (await places([])).get(''));
  }
}

async function yamlDocument(file: string, text: string): Promise<Document> {
  const yaml = await import('yaml');
  const lineCounter = new yaml.LineCounter();
  const at = (offset: number): Position => {
    const { line, col } = lineCounter.linePos(offset);
    return { line, column: col };
  };
  const cel = { tag: '!cel', resolve: (source: string): Row => ({ dialect: 'cel', source }) };
  const document = yaml.parseDocument(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    customTags: [cel],
  });
  const [fault] = [...document.errors, ...document.warnings];
  if (fault?.code === 'RESOURCE_EXHAUSTION')
    throw new FileError(file, `it is nested more than ${DEEPEST_YAML} deep.`, at(fault.pos[0]));
  if (fault)
    throw new FileError(
      file,
      `it is not valid YAML: ${fault.message.replace(/; please use.*/, '')}.`,
      at(fault.pos[0]),
    );
  yaml.visit(document, {
    Scalar(_, node, ancestors) {
      if (ancestors.length > 2 * DEEPEST_YAML)
        throw new FileError(file, `it is nested more than ${DEEPEST_YAML} deep.`, at(node.range![0]));
      if (typeof node.value !== 'number' || !/^[-+]?[\d.]+$/.test(node.source!)) return;
      // 0071 may be a code. As text, it is still a number to a number field.
      node.value = /^0\d|^\+/.test(node.source!) ? node.source : exactNumber(node.source!);
    },
  });
  const locate = async (paths: readonly Path[]): Promise<Position[]> =>
    paths.map((path) => {
      let [node, offset]: [unknown, number] = [document.contents, document.contents?.range[0] ?? 0];
      for (const key of path) {
        const pair = yaml.isMap(node)
          ? node.items.find((item) => yaml.isScalar(item.key) && String(item.key.value) === String(key))
          : undefined;
        node = yaml.isSeq(node) ? node.items[key as number] : pair?.value;
        const start = pair?.key ?? node;
        if (yaml.isNode(start)) offset = start.range![0];
      }
      return at(offset);
    });
  try {
    const value: unknown = document.toJS({ maxAliasCount: MOST_ALIASES });
    return { values: isRow(value) || Array.isArray(value) ? listed(value, []) : [], locate };
  } catch (error) {
    throw new FileError(
      file,
      `its aliases cannot be expanded (at most ${MOST_ALIASES} uses): ${messageOf(error)}.`,
    );
  }
}
