import type { Intent } from '../pipeline/change.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { PendingKeys } from '../pipeline/pending-keys.js';
import { checkUnique } from '../pipeline/unique.js';
import type { ErrorCode } from '../schema/error-codes.js';
import { ValidationError, WritegateError, type Problem } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import { bisect } from './bisect.js';

/** What became of one row: its stored record and the values that were written, or its problems. */
export type Outcome =
  | { readonly record: Row; readonly written: Row; readonly problems?: undefined }
  | { readonly problems: Problem[] };

const ROW_FAULTS: Partial<Record<ErrorCode, string>> = {
  UNIQUE_VIOLATION: 'unique_violation',
  CONSTRAINT_VIOLATION: 'constraint_violation',
  PERMISSION_DENIED: 'PERMISSION_DENIED',
};

/**
 * Writes rows, all inserts or all updates, each of which succeeds or fails by itself. New ones may point to each
 * other. If the database refuses them together, their unique keys are looked up; if it still does, they go in halves.
 */
export async function writeEach(write: ObjectWrite, intents: readonly Intent[]): Promise<Outcome[]> {
  if (intents.length === 0) return [];
  const together = await tryTogether(write, intents, false);
  if ('outcomes' in together) return together.outcomes;

  const outcomes: Outcome[] = [];
  await bisect(intents, async (part) => {
    const result = await tryTogether(write, part, !part[0]!.previous);
    if ('outcomes' in result) outcomes.push(...result.outcomes);
    else if (part.length === 1) outcomes.push(result);
    else return false;
    return true;
  });
  return outcomes;
}

/** Stores the rows that pass their verdicts. If that fails because of some row, it stores none, and says why. */
async function tryTogether(
  write: ObjectWrite,
  intents: readonly Intent[],
  looksUpUniqueKeys: boolean,
): Promise<{ outcomes: Outcome[] } | { problems: Problem[] }> {
  const { unit, table } = write;
  try {
    return await write.separately(async () => {
      const newRows = intents[0]!.previous ? [] : intents.map(({ data }) => data);
      const pendingKeys = PendingKeys.among(write, newRows);
      const drafts = await write.judge(intents, { pendingKeys });
      if (looksUpUniqueKeys) await write.run(checkUnique(write, drafts));
      pendingKeys?.refuseDependants(write, drafts);
      const accepted = drafts.filter(({ problems }) => problems.length === 0);
      const records = await write.store(accepted, { pendingKeys });
      // A trigger may have given a row another key than the one that it was pointed to by.
      const [dangling] = pendingKeys ? await write.run(pendingKeys.findDangling(write)) : [];
      if (dangling) throw new ValidationError(write.registered.name, dangling.problems);
      // At the commit it would be too late to tell which row is at fault. A longer transaction may yet put things right.
      if (table.facts.hasDeferredChecks && !unit.isJoined) await unit.query(unit.dialect.checkDeferred!);
      let next = 0;
      const outcomes = drafts.map(({ problems, values }): Outcome =>
        problems.length > 0 ? { problems } : { record: records[next++]!, written: values },
      );
      return { outcomes };
    });
  } catch (error) {
    const problems = toRowProblems(error);
    if (!problems) throw error;
    return { problems };
  }
}

/** The problems of an error that one row alone can cause. */
export function toRowProblems(error: unknown): Problem[] | undefined {
  if (error instanceof ValidationError) return error.fields;
  if (!(error instanceof WritegateError)) return undefined;
  const code = ROW_FAULTS[error.code];
  if (!code) return undefined;
  const [field = '_record'] = (error.details.fields as string[] | undefined) ?? [];
  return [{ field, code, message: error.message }];
}
