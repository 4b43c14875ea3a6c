import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { messageOf, WritegateError } from '../schema/errors.js';
import { formatList, show } from '../schema/wording.js';

/** A file, or its content. */
export interface Source {
  /** What messages call it. */
  readonly name: string;
  bytes(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export interface Position {
  readonly line: number;
  readonly column: number;
}

/** A file that cannot be read as a whole. `reason` is the message without the place. */
export class FileError extends WritegateError {
  constructor(
    file: string,
    readonly reason: string,
    readonly at?: Partial<Position>,
  ) {
    super('INVALID_FILE', `${file}${at?.line === undefined ? '' : `:${at.line}`}: ${reason}`, {
      file,
      ...at,
    });
  }
}

export const LONGEST_ROW = 1_000_000;
const CHUNK = 1 << 16;
const FORMAT_ALIASES: Record<string, string> = { ndjson: 'jsonl', yml: 'yaml', txt: 'csv', tab: 'tsv' };

export function fileSource(path: string): Source {
  async function* bytes(): AsyncGenerator<Uint8Array> {
    try {
      // It is read more than once, which a pipe cannot be.
      if (!(await stat(path)).isFile()) throw new Error('it is not a regular file');
      yield* createReadStream(path, { highWaterMark: CHUNK });
    } catch (error) {
      throw new FileError(path, `it cannot be opened (${messageOf(error).split(',', 1)[0]}).`);
    }
  }
  return { name: path, bytes };
}

export function contentSource(name: string, content: string | Uint8Array): Source {
  const all = typeof content === 'string' ? Buffer.from(content) : content;
  function* bytes(): Generator<Uint8Array> {
    for (let start = 0; start < all.length; start += CHUNK) yield all.subarray(start, start + CHUNK);
  }
  return { name, bytes };
}

/** The format that a file's name shows, among those that are known. */
export function chooseFormat<F extends string>(
  name: string,
  known: readonly F[],
  advice: string,
  given?: string,
): F {
  const named = given ?? extname(name).slice(1).toLowerCase();
  const format = FORMAT_ALIASES[named] ?? named;
  if (known.includes(format as F)) return format as F;
  throw new FileError(name, `its type, ${show(named)}, is not one of ${formatList(known)}. ${advice}`);
}

/**
 * A source's text, a piece at a time. As on the web, a BOM outranks the encoding that is given.
 * Bytes that are not in the encoding are an error, never a guess.
 */
export async function* readText(source: Source, encoding = 'utf-8'): AsyncGenerator<string> {
  // Its successor is an ES module only, which the Jest settings that users have would not load.
  const { getBOMEncoding } = await import('whatwg-encoding');
  let decoder: TextDecoder | undefined;
  try {
    for await (const chunk of source.bytes()) {
      decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? encoding, { fatal: true });
      yield decoder.decode(chunk, { stream: true });
    }
    yield decoder?.decode() ?? '';
  } catch (error) {
    if (error instanceof FileError) throw error;
    throw new FileError(
      source.name,
      `it is not ${(decoder?.encoding ?? encoding).toUpperCase()} text. Save it as UTF-8, or pass --encoding, such as windows-1252 or utf-16le.`,
    );
  }
}

/** All of a source's text. */
export async function wholeText(source: Source, most: number, encoding?: string): Promise<string> {
  let text = '';
  for await (const piece of readText(source, encoding)) {
    text += piece;
    if (text.length > most)
      throw new FileError(source.name, `it is over ${most / 1e6} MB. Split it, or import it.`);
  }
  return text;
}
