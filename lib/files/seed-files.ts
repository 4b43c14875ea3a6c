import { readdir, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { messageOf, type Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import { isRow } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { readDocument, type Document } from './documents.js';
import type { Path } from './json-stream.js';
import type { ReadOptions } from './options.js';
import type { ReadRow } from './records.js';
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
  options: ReadOptions = {},
): Promise<SeedSource[]> {
  if (ROWS.test(file)) return [await readRowsFile(file, objects, options)];
  const { values, locate } = await readDocument(
    file,
    (value) => isRow(value) && 'records' in value,
    options.encoding,
  );
  if (values.length === 0) throw new FileError(file, 'it holds no dataset: { object, records }.');
  return values.map(({ value, path }) => ({ dataset: value, file, path, locate }));
}

async function readRowsFile(
  file: string,
  objects: readonly CheckedObject[],
  options: ReadOptions,
): Promise<SeedSource> {
  const stem = basename(file)
    .split('.')[0]!
    .replace(/^\d+[-_ ]/, '');
  const object =
    objects.find(({ name }) => name === stem) ??
    objects.find(({ name }) => name.toLowerCase() === stem.toLowerCase());
  if (!object) {
    throw new FileError(
      file,
      `it must be named after its object, and there is no object ${show(stem)}.${didYouMean(
        stem,
        objects.map(({ name }) => name),
      )}`,
    );
  }
  const { readRecords } = await import('./records.js');
  const rows: ReadRow[] = [];
  for await (const batch of readRecords(object, fileSource(file), options)) rows.push(...batch);

  const locate = async (paths: readonly Path[]): Promise<Position[]> => {
    const lines = (await wholeText(fileSource(file), Infinity, options.encoding)).split(/\r\n|\r|\n/);
    return paths.map(([, index, field]) => {
      const { line = 1, sheet } = rows[index as number] ?? {};
      const text = lines[line - 1] ?? '';
      if (!sheet) return { line, column: Math.max(0, text.indexOf(`"${field}"`)) + 1 };
      const cell = `(?:\\s*"(?:[^"]|"")*"|[^${sheet.delimiter}]*)[${sheet.delimiter}]`;
      const before = new RegExp(`^(?:${cell}){${Math.max(0, sheet.fields.indexOf(field as string))}}`).exec(
        text,
      );
      return { line, column: (before?.[0].length ?? 0) + 1 };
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
  for (const [i, seed] of seeds.entries()) {
    if (typeof seed !== 'string') {
      sources.push({ dataset: seed, file: undefined, path: ['seeds', i] });
      continue;
    }
    for (const file of (await filesAt(seed).catch((error: FileError) => onFault(seed, error))) ?? []) {
      if (seen.has(resolve(file))) continue;
      seen.add(resolve(file));
      await readSeedFile(file, objects, options).then(
        // A module may export what another has exported already.
        (found) =>
          sources.push(
            ...found.filter(({ dataset }) => sources.every((source) => source.dataset !== dataset)),
          ),
        (error: unknown) =>
          onFault(file, error instanceof FileError ? error : new FileError(file, messageOf(error))),
      );
    }
  }
  return sources;
}
