import type { Caveats } from '../facts.js';

const GAP = String.raw`(?:\s|--.*\n|/\*[^]*?\*/)+`;
const CONFLICT_CLAUSE = new RegExp(
  String.raw`\bon${GAP}conflict${GAP}(ignore|replace|rollback|fail)\b`,
  'gi',
);

/** No pragma shows a constraint's conflict clause, so it is looked for in the table's definition. */
export function findSqliteCaveats(definition: string): Caveats {
  const clauses = [...definition.matchAll(CONFLICT_CLAUSE)].map((match) => match[1]!.toLowerCase());
  if (clauses.length === 0) return {};
  return { onConflict: clauses.every((clause) => clause === 'ignore') ? 'ignore' : 'other' };
}
