import { asKeyword, asName, isSignificant, tokenize, type Lexicon, type Token } from '../tokens.js';
import type { Check } from './checks.js';
import { findCloser, toSql } from './conditions.js';

/** MySQL shows `NOT ENFORCED` in a comment that has the number of the release which brought it. */
const NOT_ENFORCED = /^\s*\/\*!\d+ not enforced/i;

/** The checks in the text of a CREATE TABLE. */
export function findChecksIn(lexicon: Lexicon, definition: string): Check[] {
  const tokens = tokenize(lexicon, definition);
  const places = [...tokens.keys()].filter((place) => isSignificant(tokens[place]!));
  const at = (i: number): Token | undefined => tokens[places[i] ?? -1];
  const checks: Check[] = [];
  for (const i of places.keys()) {
    if (asKeyword(at(i)) !== 'check' || asKeyword(at(i + 1)) !== '(') continue;
    const opener = places[i + 1]!;
    const closer = findCloser(tokens, opener);
    if (NOT_ENFORCED.test(toSql(tokens.slice(closer + 1)))) continue;
    checks.push({
      name: asKeyword(at(i - 2)) === 'constraint' ? asName(at(i - 1)) : undefined,
      condition: toSql(tokens.slice(opener + 1, closer)).trim(),
    });
  }
  return checks;
}
