// New records that point to each other cannot be given each other's ids if the database makes those. So they are
// stored provisionally without the lookups, and judged once those are filled in, as a seed's records are.
import type { Intent, RowDraft } from '../pipeline/change.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { markCompleting, markProvisional, prepareProvisional } from '../pipeline/provisional.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { toRowProblems, type Outcome } from './write-each.js';

export interface CycleRow {
  readonly data: Row;
  /** Its lookups to the others. */
  readonly unsettled: readonly string[];
}

/** Takes a cycle out of its savepoint, with the problems of each of its rows. Some have none of their own. */
export class CycleRefused extends Error {
  constructor(readonly problems: readonly Problem[][]) {
    super();
  }
}

function assertAccepted(drafts: readonly RowDraft[]): void {
  if (drafts.some(({ problems }) => problems.length > 0))
    throw new CycleRefused(drafts.map(({ problems }) => problems));
}

/** Inserts all of the rows or none. `complete` gives their whole values, given their ids, and may throw `CycleRefused`. */
export async function insertCycle(
  write: ObjectWrite,
  rows: readonly CycleRow[],
  complete: (ids: readonly Key[]) => Promise<readonly Intent[]>,
): Promise<Outcome[]> {
  const { table, compiled } = write;
  const insert = async (): Promise<Outcome[]> => {
    const provisional = rows.map(({ data, unsettled }) => {
      const nulls = Object.fromEntries(unsettled.map((field) => [field, null]));
      return prepareProvisional(write, { previous: null, data: { ...data, ...nulls } }, unsettled, nulls);
    });
    assertAccepted(provisional);
    markProvisional(provisional);
    const stored = await write.run(write.store(provisional));

    const drafts = await write.run(
      write.judge(await complete(stored.map((record) => record[compiled.key] as Key))),
    );
    assertAccepted(drafts);
    for (const [i, draft] of drafts.entries()) {
      markCompleting(table, draft, { record: stored[i]!, written: provisional[i]!.values });
    }
    const records = await write.run(write.store(drafts));
    return records.map((record, i) => ({ record, written: drafts[i]!.values }));
  };
  try {
    return await write.separately(insert);
  } catch (error) {
    if (error instanceof CycleRefused) return error.problems.map((problems) => ({ problems }));
    const problems = toRowProblems(error);
    if (!problems) throw error;
    return rows.map(() => ({ problems }));
  }
}
