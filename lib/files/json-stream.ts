import { Tokenizer, TokenParser, TokenType } from '@streamparser/json';
import { messageOf } from '../schema/errors.js';
import { exactNumber, parseExactJson } from './json.js';
import { FileError, LONGEST_ROW, readText, type Source } from './source.js';

export type Path = readonly (string | number)[];

/** One item of a list, or why it could not be read. */
export interface Item {
  readonly value?: unknown;
  readonly line?: number;
  readonly fault?: string;
}

const DEEPEST = 100;

class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    return exactNumber(text) as number;
  }
}

const notJson = (error: unknown): string =>
  `it is not valid JSON: ${messageOf(error)
    .replace(/ (at (chunk )?position|in state) .*/s, '')
    .replace(/\.$/, '')}.`;

/** The items of a JSON array, as they are read. */
export async function* jsonItems(source: Source, encoding?: string): AsyncGenerator<Item[]> {
  const tokenizer = new ExactTokenizer();
  const parser = new TokenParser({ paths: ['$.*'], keepStack: false });
  const items: Item[] = [];
  let depth = 0;
  let line = 1;
  let sinceItem = 0;
  let itemStart = 0;
  const tooLong = (): FileError => new FileError(source.name, 'a record is over 1 MB.', { line });
  tokenizer.onToken = (info) => {
    const { token, offset } = info;
    if (depth <= 1) itemStart = offset;
    if (offset - itemStart > LONGEST_ROW) throw tooLong();
    if (depth === 0 && token !== TokenType.LEFT_BRACKET)
      throw new FileError(source.name, 'it must hold one list of records: [{ … }, { … }].');
    if (token === TokenType.LEFT_BRACKET || token === TokenType.LEFT_BRACE) depth++;
    if (token === TokenType.RIGHT_BRACKET || token === TokenType.RIGHT_BRACE) depth--;
    if (depth > DEEPEST)
      throw new FileError(source.name, `it is nested more than ${DEEPEST} deep.`, { line });
    parser.write(info);
  };
  parser.onValue = ({ value }) => {
    items.push({ value });
    sinceItem = 0;
  };
  const parse = (step: () => void): void => {
    try {
      step();
    } catch (error) {
      throw error instanceof FileError ? error : new FileError(source.name, notJson(error), { line });
    }
  };
  for await (const text of readText(source, encoding)) {
    // The text is parsed a line at a time, so that an error can say where it is.
    for (const piece of text.split(/(?<=\n)/)) {
      sinceItem += piece.length;
      parse(() => tokenizer.write(piece));
      if (piece.endsWith('\n')) line++;
    }
    // A text that never ends gives no token to measure by.
    if (sinceItem > LONGEST_ROW) throw tooLong();
    yield items.splice(0);
  }
  parse(() => tokenizer.end());
  if (!parser.isEnded) throw new FileError(source.name, 'it ends before its list of records does.', { line });
}

/** The values of a JSON Lines file, as they are read. */
export async function* jsonLines(source: Source, encoding?: string): AsyncGenerator<Item[]> {
  let rest = '';
  let line = 0;
  const read = (text: string): Item[] => {
    line++;
    try {
      if (text.length > LONGEST_ROW) return [{ line, fault: 'it is over 1 MB.' }];
      return text.trim() === '' ? [] : [{ line, value: parseExactJson(text) }];
    } catch (error) {
      return [{ line, fault: notJson(error) }];
    }
  };
  for await (const text of readText(source, encoding)) {
    const lines = (rest + text).split(/\r\n|\n|\r(?=[^\n])/);
    rest = lines.pop()!;
    yield lines.flatMap(read);
    if (rest.length > LONGEST_ROW)
      throw new FileError(source.name, 'a line is over 1 MB.', { line: line + 1 });
  }
  yield read(rest);
}
