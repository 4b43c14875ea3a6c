import { allOf, anyOf, type Condition } from './select.js';
import type { Table } from './table.js';

/** A character in each of its cases. They are listed here, since no two databases know the same ones. */
function listSpellings(character: string): string[] {
  const upper = character.toUpperCase();
  // Sigma alone has a second lower case, which is used at the end of a word.
  const spellings = [
    character,
    character.toLowerCase(),
    upper,
    upper.toLowerCase(),
    upper === 'Σ' ? 'ς' : '',
  ];
  return [...new Set(spellings)].filter((spelling) => [...spelling].length === 1);
}

/** The condition that each word, in any case, is somewhere in one of these fields. */
export function containsWords(table: Table, fields: readonly string[], words: readonly string[]): Condition {
  const { dialect } = table;
  const tests = fields.map((name) =>
    dialect.comparisons.matches(dialect.asText(table.columns.get(name)!.sql)),
  );
  const patterns = words.map((word) => dialect.comparisons.pattern([...word].map(listSpellings)));
  return allOf(patterns.map((pattern) => anyOf(tests.map((sql) => ({ sql, params: [pattern] })))));
}
