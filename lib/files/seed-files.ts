import { readdir, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { messageOf, type Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import { isRow } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { readDocument, type Document } from './documents.js';
import type { Path } from './json-stream.js';
import { LoadSize } from './load-size.js';
import type { ReadOptions } from './options.js';
import type { Sheet } from './sheet.js';
import { FileError, fileSource, wholeText, type Position } from './source.js';

/** A dataset, not yet checked, and where it came from. */
export interface SeedSource {
  readonly dataset: unknown;
  readonly file: string | undefined;
  /** Its path within the file. */
  readonly path: Path;
  readonly locate?: Document['locate'];
  /** For each record, what could not be read of it. */
  readonly unread?: readonly (Problem[] | undefined)[];
}

const ROWS = /\.(csv|tsv|jsonl|ndjson)$/i;
const READABLE = /(?<!\.d|\.spec|\.test)\.([cm]?[jt]s|json|ya?ml|csv|tsv|jsonl|ndjson)$/i;

/** A file itself, or the readable files under a folder, in order of name. */
export async function filesAt(path: string): Promise<string[]> {
  const found = await stat(path).catch(() => undefined);
  if (!found) throw new FileError(path, 'there is no such file or folder.');
  if (!found.isDirectory()) return [path];
  const names = await readdir(path, { recursive: true });
  return names
    .filter((name) => READABLE.test(name) && !/(^|[\\/])(\.|node_modules)/.test(name))
    .sort()
    .map((name) => join(path, name));
}

/** The datasets of one file. A file of rows is named after its object: `ticket.csv`, or `01-ticket.csv`. */
async function readSeedFile(
  file: string,
  objects: readonly CheckedObject[],
  options: ReadOptions,
  size: LoadSize,
): Promise<SeedSource[]> {
  if (ROWS.test(file)) return [await readRowsFile(file, objects, options, size)];
  const { values, locate } = await readDocument(
    file,
    (value) => isRow(value) && 'records' in value,
    options.encoding,
    size,
  );
  if (values.length === 0) throw new FileError(file, 'it holds no dataset: { object, records }.');
  // A module has made its records already, as a program does that calls `seed`.
  if (locate) {
    size.add(file, 'datasets', values.length);
    for (const { value } of values) {
      if (isRow(value) && Array.isArray(value.records)) size.addRecords(file, value.records);
    }
  }
  return values.map(({ value, path }) => ({ dataset: value, file, path, locate }));
}

function findObjectForFile(file: string, objects: readonly CheckedObject[]): CheckedObject {
  const [firstPart] = basename(file).split('.');
  const stem = firstPart!.replace(/^\d+[-_ ]/, '');
  const object =
    objects.find(({ name }) => name === stem) ??
    objects.find(({ name }) => name.toLowerCase() === stem.toLowerCase());
  if (object) return object;
  const names = objects.map(({ name }) => name);
  const reason = `it must be named after its object, and there is no object ${show(stem)}.${didYouMean(stem, names)}`;
  throw new FileError(file, reason);
}

/** How many characters stand before a field in a line of delimited text or, with no sheet, of JSON. */
function findFieldOffset(line: string, field: string, sheet: Sheet | undefined): number {
  if (!sheet) return Math.max(0, line.indexOf(`"${field}"`));
  const cell = `(?:\\s*"(?:[^"]|"")*"|[^${sheet.delimiter}]*)[${sheet.delimiter}]`;
  const cellsBefore = Math.max(0, sheet.fields.indexOf(field));
  return new RegExp(`^(?:${cell}){${cellsBefore}}`).exec(line)?.[0].length ?? 0;
}

async function readRowsFile(
  file: string,
  objects: readonly CheckedObject[],
  options: ReadOptions,
  size: LoadSize,
): Promise<SeedSource> {
  const object = findObjectForFile(file, objects);
  const { readSeedRows } = await import('./seed-rows.js');
  const rows = await readSeedRows(file, object, options, size);

  const locate = async (paths: readonly Path[]): Promise<Position[]> => {
    const lines = (await wholeText(fileSource(file), Infinity, options.encoding)).split(/\r\n|\r|\n/);
    return paths.map(([, index, field]) => {
      const { line = 1, sheet } = rows[index as number] ?? {};
      return { line, column: findFieldOffset(lines[line - 1] ?? '', field as string, sheet) + 1 };
    });
  };
  // Such a file has no place for `externalId`, so it is the object's own natural key.
  const dataset = { object: object.name, records: rows.map(({ data }) => data) };
  return { dataset, file, path: [], locate, unread: rows.map(({ problems }) => problems) };
}

/** The datasets among a list of datasets, files and folders. A file that cannot be read goes to `onFault`. */
export async function readSeeds(
  seeds: readonly unknown[],
  objects: readonly CheckedObject[],
  options: ReadOptions,
  onFault: (file: string, error: FileError) => void = (_, error) => {
    throw error;
  },
): Promise<SeedSource[]> {
  const sources: SeedSource[] = [];
  const seen = new Set<string>();
  const size = new LoadSize();
  for (const [i, seed] of seeds.entries()) {
    if (typeof seed !== 'string') {
      sources.push({ dataset: seed, file: undefined, path: ['seeds', i] });
      continue;
    }
    const files = await filesAt(seed).catch((error: FileError) => onFault(seed, error));
    for (const file of files ?? []) {
      if (seen.has(resolve(file))) continue;
      seen.add(resolve(file));
      try {
        const found = await readSeedFile(file, objects, options, size);
        // A module may export what another has exported already.
        const fresh = found.filter(({ dataset }) => sources.every((source) => source.dataset !== dataset));
        sources.push(...fresh);
      } catch (error) {
        onFault(file, error instanceof FileError ? error : new FileError(file, messageOf(error)));
        if (size.isOverLimit) return [];
      }
    }
  }
  return sources;
}
