// Reads the few forms of CHECK that a field can say too: a list of values, a range, and that text is JSON.
import { asKeyword, asName, isSignificant, tokenize, type Lexicon, type Token } from '../tokens.js';
import { findCloser, splitAt } from './conditions.js';

export interface Bound {
  readonly value: number;
  readonly isExcluded: boolean;
}

/** What a condition allows one column to hold, besides null. */
export interface Limits {
  readonly values?: readonly string[];
  readonly lower?: Bound;
  readonly upper?: Bound;
  readonly isJson?: boolean;
}

/** A test with no spaces, casts or parentheses. `@` stands for the column, and `#` for each literal. */
interface Outline {
  readonly shape: string;
  readonly literals: readonly string[];
}

/** What a backslash means depends on the database and its settings, so only that before a quote is read. */
const PLAIN_STRING = /^'((?:[^'\\]|''|\\')*)'$/;
const REST_OF_TYPE = ['varying', 'precision', '.', '[', ']'];
const NUMBER = /^-?\d{1,15}(\.\d+)?$/;

function dropCasts(tokens: readonly Token[]): Token[] {
  const kept: Token[] = [];
  for (let i = 0; i < tokens.length; i++) {
    if (asKeyword(tokens[i]) !== ':' || asKeyword(tokens[i + 1]) !== ':') {
      kept.push(tokens[i]!);
      continue;
    }
    i += 2;
    while (REST_OF_TYPE.includes(asKeyword(tokens[i + 1])) || asKeyword(tokens[i]) === '.') i++;
  }
  return kept;
}

function outline(test: readonly Token[], column?: string): Outline {
  const tokens = dropCasts(test.filter(isSignificant));
  const strings: string[] = [];
  const parts = tokens.map((token, i) => {
    const word = asKeyword(token);
    const next = tokens[i + 1];
    const isCharset = word.startsWith('_') && next?.kind === 'string';
    const isQualifier = asKeyword(next) === '.' && !/^\d/.test(word);
    const isQualifiersDot = word === '.' && !/^\d/.test(next?.text ?? '');
    if (isCharset || isQualifier || isQualifiersDot || ['(', ')', '[', ']'].includes(word)) return '';
    if (column !== undefined && asName(token)?.toLowerCase() === column.toLowerCase()) return '@';
    const text = token.kind === 'string' ? PLAIN_STRING.exec(token.text)?.[1] : undefined;
    if (text === undefined) return word === '' || word === '@' || word === '#' ? '?' : word;
    strings.push(text.replace(/''|\\'/g, "'"));
    return '#';
  });
  const literals: string[] = [];
  const shape = parts.join('').replace(/#|-?\d+(\.\d+)?/g, (literal) => {
    literals.push(literal === '#' ? strings.shift()! : literal);
    return '#';
  });
  return { shape, literals };
}

function readTest({ shape, literals }: Outline): Limits | undefined {
  if (/^@(=#|(in|=anyarray)#(,#)*)$/.test(shape)) return { values: literals };
  if (shape === 'json_valid@') return { isJson: true };
  if (!literals.every((literal) => NUMBER.test(literal))) return undefined;
  const [first, second] = literals.map((literal) => ({
    value: Number(literal),
    isExcluded: /[<>]#/.test(shape),
  }));
  if (/^@>=?#$/.test(shape)) return { lower: first };
  if (/^@<=?#$/.test(shape)) return { upper: first };
  return shape === '@between#and#' ? { lower: first, upper: second } : undefined;
}

/** What both allow, or undefined if they limit the same thing. */
export function joinLimits(a: Limits, b: Limits): Limits | undefined {
  return Object.keys(b).some((key) => key in a) ? undefined : { ...a, ...b };
}

function readCondition(given: readonly Token[], column: string): Limits | undefined {
  const tokens = given.filter(isSignificant);
  if (asKeyword(tokens[0]) === '(' && findCloser(tokens, 0) === tokens.length - 1) {
    return readCondition(tokens.slice(1, -1), column);
  }
  const alternatives = splitAt('or', tokens);
  if (alternatives.length > 1) {
    const read = alternatives
      .filter((each) => outline(each, column).shape !== '@isnull')
      .map((each) => readCondition(each, column));
    if (read.length <= 1) return read[0];
    const areLists = read.every((each) => each && Object.keys(each).join() === 'values');
    return areLists ? { values: read.flatMap((each) => each!.values!) } : undefined;
  }
  const parts = splitAt('and', tokens);
  if (parts.length === 1) return readTest(outline(tokens, column));
  return parts
    .map((part) => readCondition(part, column))
    .reduce((all, part) => all && part && joinLimits(all, part));
}

/** What a condition allows a column, if that is all that it says. */
export function readLimits(lexicon: Lexicon, condition: string, column: string): Limits | undefined {
  return readCondition(tokenize(lexicon, condition), column);
}

/** The text of an expression that is just a string or a number, such as many a column's default. */
export function readLiteral(lexicon: Lexicon, expression: string): string | undefined {
  const { shape, literals } = outline(tokenize(lexicon, expression));
  return shape === '#' ? literals[0] : undefined;
}
