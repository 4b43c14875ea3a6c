import type { Intent, RowDraft } from '../pipeline/change.js';
import { changesOnlyItsRows } from '../pipeline/choose-way.js';
import { Foresight } from '../pipeline/foresee.js';
import { HeldRecords } from '../pipeline/held-records.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { PendingKeys } from '../pipeline/pending-keys.js';
import type { Stage } from '../pipeline/stage.js';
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
 * other. If they are refused together, each is tried against the unique keys and the parents; if the rest are still
 * refused, they go in halves.
 */
export async function writeEach(write: ObjectWrite, intents: readonly Intent[]): Promise<Outcome[]> {
  if (intents.length === 0) return [];
  const together = await attempt(write, () => storeAccepted(write, intents, false));
  if ('outcomes' in together) return together.outcomes;

  const outcomes: Outcome[] = [];
  await bisect(intents, async (part) => {
    const result = await attempt(write, () => storeAccepted(write, part, true));
    if ('outcomes' in result) outcomes.push(...result.outcomes);
    else if (part.length === 1) outcomes.push(result);
    else return false;
    return true;
  });
  return outcomes;
}

/**
 * Writes lists of rows, each all inserts or all updates, whose parents are judged once, by the result. If that or the
 * database refuses some row, it writes none, and gives undefined.
 */
export async function writeTogether(
  write: ObjectWrite,
  lists: readonly (readonly Intent[])[],
): Promise<Outcome[][] | undefined> {
  const result = await attempt(write, async () => {
    const outcomes: Outcome[][] = [];
    for (const intents of lists) outcomes.push(await storeAccepted(write, intents, false));
    return outcomes;
  });
  return 'outcomes' in result ? result.outcomes : undefined;
}

/** If the work fails because of some row, it is rolled back, and this says why. */
async function attempt<T>(
  write: ObjectWrite,
  work: () => Promise<T>,
): Promise<{ outcomes: T } | { problems: Problem[] }> {
  try {
    return { outcomes: await write.separately(work) };
  } catch (error) {
    const problems = toRowProblems(error);
    if (!problems) throw error;
    return { problems };
  }
}

/** Stores the rows that pass their verdicts. */
async function storeAccepted(
  write: ObjectWrite,
  intents: readonly Intent[],
  hasFailedBefore: boolean,
): Promise<Outcome[]> {
  if (intents.length === 0) return [];
  const { unit, table } = write;
  const isInsert = !intents[0]!.previous;
  const pendingKeys = PendingKeys.among(write, isInsert ? intents.map(({ data }) => data) : []);
  const held = new HeldRecords();
  const drafts = await write.run(write.judge(intents, { pendingKeys, held }));
  if (hasFailedBefore && isInsert) await write.run(checkUnique(write, drafts));
  if (hasFailedBefore) await write.run(refuseMisfits(write, drafts, held));
  pendingKeys?.refuseDependants(write, drafts);
  const accepted = drafts.filter(({ problems }) => problems.length === 0);
  const records = await write.run(write.store(accepted, { pendingKeys }));
  // A trigger may have given a row another key than the one that it was pointed to by.
  const [dangling] = pendingKeys ? await write.run(pendingKeys.findDangling(write)) : [];
  if (dangling) throw new ValidationError(write.registered.name, dangling.problems);
  // At the commit it would be too late to tell which row is at fault. A longer transaction may yet put things right.
  if (table.facts.hasDeferredChecks && !unit.isJoined) await unit.query(unit.dialect.checkDeferred!);
  let next = 0;
  return drafts.map(({ problems, values }): Outcome =>
    problems.length > 0 ? { problems } : { record: records[next++]!, written: values },
  );
}

/** Refuses the rows that their parents have no room for, if that can be known without storing them. */
function* refuseMisfits(write: ObjectWrite, drafts: readonly RowDraft[], held: HeldRecords): Stage<void> {
  const { registered, compiled, table } = write;
  if (registered.feeds.length === 0 || !changesOnlyItsRows(registered, table)) return;
  const accepted = drafts.filter(({ problems }) => problems.length === 0);
  if (accepted.some((draft) => compiled.awaitsValues(draft))) return;
  const foresight = new Foresight(write, held);
  for (const draft of accepted) draft.problems.push(...(yield* foresight.try(draft)).problems);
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
