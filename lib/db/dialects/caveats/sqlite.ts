import type { Caveats } from '../facts.js';

const GAP = String.raw`(?:\s|--.*\n|/\*[^]*?\*/)+`;
const CONFLICT_CLAUSE = new RegExp(
  String.raw`\bon${GAP}conflict${GAP}(ignore|replace|rollback|fail)\b`,
  'gi',
);

/** This puts the column's default in place of a null, and touches no other row. */
const NULL_REPLACEMENT = new RegExp(String.raw`\bnot${GAP}null${GAP}on${GAP}conflict${GAP}replace\b`, 'gi');

/** No pragma shows a constraint's conflict clause, so it is looked for in the table's definition. */
export function findSqliteCaveats(definition: string): Caveats {
  const rest = definition.replaceAll(NULL_REPLACEMENT, '');
  const replacesNulls = rest !== definition;
  const clauses = [...rest.matchAll(CONFLICT_CLAUSE)].map((match) => match[1]!.toLowerCase());
  if (clauses.length === 0) return { replacesNulls };
  return { replacesNulls, onConflict: clauses.every((clause) => clause === 'ignore') ? 'ignore' : 'other' };
}
