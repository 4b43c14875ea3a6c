import type { Steps } from '../db/steps.js';
import { valueAfter } from '../rules/draft.js';
import { WritegateError } from '../schema/errors.js';
import { SqlValue, sameValue, tupleKey } from '../schema/row.js';
import { cannotJudge } from '../tables/cannot-judge.js';
import { findMatches } from '../tables/select.js';
import { COLUMN_DEFAULT } from '../tables/table.js';
import type { ObjectCall } from './object-call.js';
import type { RowDraft } from './change.js';

/** Throws if a write would conflict with a row, for a table that would settle that by deleting the row. */
export function* assertNoConflicts(call: ObjectCall, drafts: readonly RowDraft[]): Steps<void> {
  const { table, registered } = call;
  const isComputed = (name: string): boolean =>
    drafts.some(
      ({ values }) =>
        values[name] instanceof SqlValue && !(name === table.key.name && values[name] === COLUMN_DEFAULT),
    );
  const computed = table.uniqueKeys.flat().find(isComputed);
  if (computed) {
    throw cannotJudge(
      registered.name,
      `the database computes ${computed}, and its table may replace the row that has that value. Give the value.`,
    );
  }
  const trials = drafts.map((draft): RowDraft => ({ ...draft, problems: [] }));
  yield* checkUnique(call, trials);
  const [problem] = trials.flatMap(({ problems }) => problems);
  if (!problem) return;
  throw new WritegateError('UNIQUE_VIOLATION', problem.message, {
    object: registered.name,
    ...problem.constraint,
  });
}

/** Adds a problem to each draft that a unique index would refuse, given the stored rows and the drafts before it. */
export function* checkUnique(
  { table, compiled, registered }: ObjectCall,
  drafts: readonly RowDraft[],
): Steps<void> {
  const claims = drafts.map(() => [] as { fields: readonly string[]; key: string; taken: boolean }[]);
  for (const fields of table.uniqueKeys) {
    const claiming = drafts.flatMap((draft, i) => {
      const tuple = fields.map((name) => valueAfter(draft, name));
      const isKnown =
        draft.problems.length === 0 && tuple.every((value) => value !== null && !(value instanceof SqlValue));
      return isKnown && fields.some((name, j) => !sameValue(draft.previous?.[name], tuple[j]))
        ? [{ i, tuple }]
        : [];
    });
    const reader = table.reader([...new Set([compiled.key, ...fields])]);
    const tuples = claiming.map(({ tuple }) => tuple);
    const found = yield* findMatches(table, fields, tuples, { reader });
    claiming.forEach(({ i, tuple }, j) => {
      const taken = found[j]!.some((row) => row[compiled.key] !== drafts[i]!.previous?.[compiled.key]);
      claims[i]!.push({ fields, key: `${fields.join()} ${tupleKey(tuple)}`, taken });
    });
  }
  const claimed = new Set<string>();
  drafts.forEach(({ problems }, i) => {
    const lost = claims[i]!.filter(({ key, taken }) => taken || claimed.has(key));
    if (lost.length === 0) for (const { key } of claims[i]!) claimed.add(key);
    for (const { fields } of lost) {
      const message = `Another ${registered.name} has the same ${fields.join(' and ')}.`;
      problems.push({
        field: fields[0]!,
        code: 'unique_violation',
        message,
        constraint: { fields: [...fields] },
      });
    }
  });
}
