// Takes a CHECK's condition apart at its ANDs, ORs and NOTs. What the parts mean is left to the database.
import { asKeyword, asName, isSignificant, type Token } from '../tokens.js';

/** Tokens as SQL on which more can follow, so with no comment. */
export function toSql(tokens: readonly Token[]): string {
  return tokens.map(({ kind, text }) => (kind === 'comment' ? ' ' : text)).join('');
}

/** The place of the parenthesis that closes the one at `opener`. */
export function findCloser(tokens: readonly Token[], opener: number): number {
  let depth = 0;
  return tokens.findIndex((token, place) => {
    if (place < opener) return false;
    if (asKeyword(token) === '(') depth++;
    return asKeyword(token) === ')' && --depth === 0;
  });
}

/** The operands of the outermost uses of an operator. */
export function splitAt(operator: string, tokens: readonly Token[]): Token[][] {
  const operands: Token[][] = [[]];
  const awaited: string[] = [];
  for (const token of tokens) {
    const word = asKeyword(token);
    if (word === operator && awaited.length === 0) {
      operands.push([]);
      continue;
    }
    if (word === awaited.at(-1)) awaited.pop();
    else if (word === '(') awaited.push(')');
    else if (word === 'case') awaited.push('end');
    else if (word === 'between') awaited.push('and');
    operands.at(-1)!.push(token);
  }
  return operands;
}

/** The names in a condition, in lower case, but for those of functions, of types and of a column's table. */
function listNames(tokens: readonly Token[]): string[] {
  const significant = tokens.filter(isSignificant);
  return significant.flatMap((token, i) => {
    const isOther =
      ['(', '.'].includes(asKeyword(significant[i + 1])) || asKeyword(significant[i - 1]) === ':';
    return isOther ? [] : (asName(token)?.toLowerCase() ?? []);
  });
}

/**
 * What a condition says of one column whatever the others hold. Each part that is not about that column alone becomes
 * null, which SQL takes for "unknown". So if the result is false for a value, no row can have that value.
 */
export function narrowToColumn(tokens: readonly Token[], column: string, others: readonly string[]): string {
  const narrow = (part: readonly Token[]): string => narrowToColumn(part, column, others);
  const names = listNames(tokens);
  if (!names.includes(column.toLowerCase())) return 'null';

  // These are in order of precedence, the loosest first.
  for (const operator of ['or', 'xor', 'and']) {
    const operands = splitAt(operator, tokens);
    if (operands.length > 1) return `(${operands.map(narrow).join(` ${operator} `)})`;
  }
  const first = tokens.findIndex(isSignificant);
  const last = tokens.findLastIndex(isSignificant);
  if (asKeyword(tokens[first]) === 'not') return `(not ${narrow(tokens.slice(first + 1))})`;
  if (asKeyword(tokens[first]) === '(' && findCloser(tokens, first) === last) {
    return narrow(tokens.slice(first + 1, last));
  }
  return others.some((other) => names.includes(other.toLowerCase())) ? 'null' : `(${toSql(tokens)})`;
}
