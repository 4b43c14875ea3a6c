import { ValidationError, WritegateError, type Problem } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Intent } from '../pipeline/change.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { checkUnique } from '../pipeline/unique.js';

/** What became of one row: its stored record and the values that were written, or its problems. */
export type Outcome =
  | { readonly record: Row; readonly written: Row; readonly problems?: undefined }
  | { readonly problems: Problem[] };

/** The problems of an error that one row alone can cause. */
function rowProblems(error: unknown): Problem[] | undefined {
  if (error instanceof ValidationError) return error.fields;
  if (
    !(error instanceof WritegateError) ||
    !['UNIQUE_VIOLATION', 'CONSTRAINT_VIOLATION'].includes(error.code)
  )
    return undefined;
  const [field = '_record'] = (error.details.fields as string[] | undefined) ?? [];
  return [{ field, code: error.code.toLowerCase(), message: error.message }];
}

/**
 * Writes rows, all inserts or all updates, each of which succeeds or fails by itself. If the database
 * refuses them together, their unique keys are looked up; if it still does, they go in halves.
 */
export async function writeEach(
  write: ObjectWrite,
  intents: readonly Intent[],
  lookFirst = false,
): Promise<Outcome[]> {
  if (intents.length === 0) return [];
  try {
    return await write.unit.savepoint(async () => {
      const drafts = await write.judge(intents);
      if (lookFirst && !intents[0]!.previous) await checkUnique(write, drafts);
      const accepted = drafts.filter(({ problems }) => problems.length === 0);
      const records = await write.store(accepted);
      let next = 0;
      return drafts.map(({ problems, values }) =>
        problems.length > 0 ? { problems } : { record: records[next++]!, written: values },
      );
    });
  } catch (error) {
    const problems = rowProblems(error);
    if (!problems) throw error;
    if (!lookFirst) return writeEach(write, intents, true);
    if (intents.length === 1) return [{ problems }];
    const half = intents.length >> 1;
    return [
      ...(await writeEach(write, intents.slice(0, half), true)),
      ...(await writeEach(write, intents.slice(half), true)),
    ];
  }
}
