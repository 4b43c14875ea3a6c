// What rules need besides a record's own row: its summaries, and the records that it points to.
import type { CelProgram } from './cel.js';
import { findInputs } from './computed-field.js';

export interface RelatedNeed {
  readonly lookup: string;
  /** The stored fields and the summaries of the target that a verdict rests on. */
  readonly reads: readonly string[];
  readonly summaries: readonly string[];
  /** Whether an update that changes the lookup is judged against the record that it leaves, too. */
  readonly needsFormer: boolean;
}

export interface Needs {
  readonly summaries: readonly string[];
  readonly readsPreviousSummaries: boolean;
  readonly related: readonly RelatedNeed[];
}

export const needsAny = ({ summaries, related }: Needs): boolean => summaries.length + related.length > 0;

export function findNeeds(program: CelProgram, needsFormer: (lookup: string) => boolean): Needs {
  const related = [...program.related].map(([lookup, fields]) => ({
    lookup,
    ...findInputs(fields.values()),
    needsFormer: needsFormer(lookup),
  }));
  return { summaries: program.summaries, readsPreviousSummaries: program.readsPreviousSummaries, related };
}

const unite = (lists: readonly (readonly string[])[]): string[] => [...new Set(lists.flat())];

export function mergeNeeds(all: readonly Needs[]): Needs {
  const related = all.flatMap((needs) => needs.related);
  return {
    summaries: unite(all.map(({ summaries }) => summaries)),
    readsPreviousSummaries: all.some((needs) => needs.readsPreviousSummaries),
    related: unite([related.map(({ lookup }) => lookup)]).map((lookup) => {
      const alike = related.filter((need) => need.lookup === lookup);
      return {
        lookup,
        reads: unite(alike.map(({ reads }) => reads)),
        summaries: unite(alike.map(({ summaries }) => summaries)),
        needsFormer: alike.some(({ needsFormer }) => needsFormer),
      };
    }),
  };
}

/** Whether any of these names is that of a summary or a lookup that is needed. */
export function needsAnyOf({ summaries, related }: Needs, names: readonly string[]): boolean {
  return (
    summaries.some((name) => names.includes(name)) || related.some(({ lookup }) => names.includes(lookup))
  );
}
