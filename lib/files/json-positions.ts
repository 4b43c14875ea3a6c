import { Tokenizer, TokenParser, TokenType } from '@streamparser/json';
import type { Path } from './json-stream.js';
import type { Position } from './source.js';

const NEWLINE = 10;

/** Turns byte offsets into lines and columns. The offsets must not go down, since it reads the text once. */
class PositionCounter {
  private line = 1;
  private column = 1;
  private lineStart = 0;
  private counted = 0;

  constructor(private readonly bytes: Buffer) {}

  at(offset: number): Position {
    let lineEnd = this.bytes.indexOf(NEWLINE, this.lineStart);
    while (lineEnd >= 0 && lineEnd < offset) {
      this.line++;
      this.column = 1;
      this.lineStart = lineEnd + 1;
      this.counted = this.lineStart;
      lineEnd = this.bytes.indexOf(NEWLINE, this.lineStart);
    }
    this.column += this.bytes.toString('utf8', this.counted, offset).length;
    this.counted = offset;
    return { line: this.line, column: this.column };
  }
}

/** A path and each of the paths around it as JSON, outermost first. */
export function listPrefixes(path: Path): string[] {
  return Array.from({ length: path.length + 1 }, (_, length) => JSON.stringify(path.slice(0, length)));
}

/** Where each of the wanted paths starts. The paths are given as JSON, and include those around them. */
function findStarts(text: string, wanted: ReadonlySet<string>): Map<string, Position> {
  const bytes = Buffer.from(text);
  const counter = new PositionCounter(bytes);
  const starts = new Map<string, Position>();
  /** The path of the present token. An object's entry is undefined until its key has been read. */
  const path: (string | number | undefined)[] = [];
  /** For each open list or object, whether a wanted path may lie inside it. */
  const mayHoldWanted = [true];

  const noteStart = (offset: number): boolean => {
    if (!mayHoldWanted.at(-1)) return false;
    const key = JSON.stringify(path);
    if (wanted.has(key) && !starts.has(key)) starts.set(key, counter.at(offset));
    return wanted.has(key);
  };

  const tokenizer = new Tokenizer();
  tokenizer.onToken = ({ token, value, offset }) => {
    const top = path.length - 1;
    if (token === TokenType.COMMA) {
      path[top] = typeof path[top] === 'number' ? path[top] + 1 : undefined;
    } else if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) {
      path.pop();
      mayHoldWanted.pop();
    } else if (token !== TokenType.COLON) {
      if (top >= 0) path[top] ??= value as string;
      const isWanted = noteStart(offset);
      if (token !== TokenType.LEFT_BRACE && token !== TokenType.LEFT_BRACKET) return;
      path.push(token === TokenType.LEFT_BRACKET ? 0 : undefined);
      mayHoldWanted.push(isWanted);
    }
  };
  try {
    tokenizer.write(bytes);
  } catch {
    // The tokenizer may refuse what `JSON.parse` took. The places that were found before that still serve.
  }
  return starts;
}

/** Where each path starts in JSON text, or else the nearest thing around it. */
export function locateInJson(text: string, paths: readonly Path[]): (Position | undefined)[] {
  const prefixes = paths.map(listPrefixes);
  const starts = findStarts(text, new Set(prefixes.flat()));
  return prefixes.map((keys) => keys.map((key) => starts.get(key)).findLast(Boolean));
}

/** Where text stops being JSON. */
export function locateJsonFault(text: string): Position {
  const bytes = Buffer.from(text);
  const tokenizer = new Tokenizer();
  const parser = new TokenParser({ paths: [], keepStack: false });
  let lastOffset = 0;
  parser.onValue = () => undefined;
  tokenizer.onToken = (info) => {
    lastOffset = info.offset;
    parser.write(info);
  };
  try {
    tokenizer.write(bytes);
  } catch {
    // The last token that was read is the nearest that can be told.
  }
  return new PositionCounter(bytes).at(lastOffset);
}
