import type { ReadRow } from '../files/records.js';
import type { Problem } from '../schema/errors.js';
import { isBlank, Refusal, type Key, type Row } from '../schema/row.js';
import { toProblem } from '../rules/draft.js';
import type { RowResult, Snapshot } from '../system/import-jobs.js';
import { lockName } from '../system/named-lock.js';
import type { Intent } from '../pipeline/change.js';
import { asStored } from '../pipeline/expect.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { assertKept, inRounds, keyed, lockMatches, type Keyed } from '../records/upsert.js';
import { writeEach } from '../records/write-each.js';

export type WriteMode = 'insert' | 'update' | 'upsert';

export interface BatchPlan {
  readonly writeMode: WriteMode;
  readonly matchFields: readonly string[];
  /** Says whether a row may be written: the stored record for an update, the row's own values for an insert. */
  readonly permit?: (
    action: 'create' | 'update',
    record: Row,
    changes?: Row,
  ) => boolean | PromiseLike<boolean>;
}

export interface BatchResult {
  /** One for each row, in order. */
  readonly results: RowResult[];
  readonly snapshots: Snapshot['content'][];
}

/** Keeps one snapshot well within MySQL's packet size. */
const MOST_SNAPSHOT_CHARACTERS = 2e6;

function takeSnapshots(
  { table }: ObjectWrite,
  written: readonly { record: Row; before: Row | undefined }[],
): Snapshot['content'][] {
  const fields = Object.keys(table.blank);
  const snapshots: Snapshot['content'][] = [];
  let size = Infinity;
  for (const { record, before } of written) {
    if (size > MOST_SNAPSHOT_CHARACTERS) {
      snapshots.push({ fields, after: [], before: before && [] });
      size = 0;
    }
    const after = fields.map((name) => record[name]);
    for (const value of before ? [...after, ...Object.values(before)] : after) {
      if (value)
        size +=
          typeof value === 'string'
            ? value.length
            : typeof value === 'object'
              ? JSON.stringify(value).length
              : 8;
    }
    snapshots.at(-1)!.after.push(after);
    snapshots.at(-1)!.before?.push(before!);
  }
  return snapshots;
}

/** Why a row's match fields cannot find a record. A blank key is no fault in an upsert: the row is new. */
function matchProblems(write: ObjectWrite, { writeMode, matchFields }: BatchPlan, data: Row): Problem[] {
  return matchFields.flatMap((field) => {
    if (isBlank(data[field])) {
      const isNew = writeMode === 'upsert' && field === write.compiled.key;
      return isNew
        ? []
        : [{ field, code: 'required', message: `${field} is required, since rows are matched by it.` }];
    }
    const value = asStored(write, field, data[field]);
    return value instanceof Refusal ? [toProblem(field, value)] : [];
  });
}

/** Writes one batch of an import, each row by itself. `first` is the number of its first row. */
export async function importBatch(
  write: ObjectWrite,
  plan: BatchPlan,
  rows: readonly ReadRow[],
  first: number,
): Promise<BatchResult> {
  const { compiled } = write;
  const { writeMode, matchFields, permit } = plan;
  const [results, snapshots]: [RowResult[], Snapshot['content'][]] = [[], []];
  const note = (index: number, result: Omit<RowResult, 'row' | 'line'>): void => {
    const { line } = rows[index]!;
    results[index] =
      line === undefined ? { row: first + index, ...result } : { row: first + index, line, ...result };
  };
  const fail = (index: number, problems: readonly Problem[], id?: Key): void => {
    const { field, code } = problems[0]!;
    note(index, {
      ok: false,
      action: 'failed',
      ...(id !== undefined && { id }),
      field,
      code,
      error: problems.map(({ message }) => message).join(' '),
    });
  };

  async function step(given: readonly Intent[]): Promise<void> {
    let intents = given;
    while (intents.length > 0) {
      const outcomes = await writeEach(write, intents);
      const written: { record: Row; before: Row | undefined }[] = [];
      outcomes.forEach((outcome, i) => {
        const { previous, index } = intents[i]!;
        if (outcome.problems)
          return fail(index!, outcome.problems, previous?.[compiled.key] as Key | undefined);
        note(index!, {
          ok: true,
          action: previous ? 'updated' : 'created',
          id: outcome.record[compiled.key] as Key,
        });
        const before = previous
          ? Object.fromEntries(Object.keys(outcome.written).map((name) => [name, previous[name]]))
          : undefined;
        written.push({ record: outcome.record, before });
      });
      snapshots.push(...takeSnapshots(write, written));
      // A row may point to another row of the same batch, which is there by now.
      const awaitsSibling = ({ code, constraint }: Problem): boolean =>
        code === 'reference_not_found' && constraint?.object === write.registered.name;
      intents =
        written.length > 0 ? intents.filter((_, i) => outcomes[i]!.problems?.every(awaitsSibling)) : [];
    }
  }

  const readable = rows.flatMap(({ data, problems }, index) => {
    const faults = problems ?? (writeMode === 'insert' ? [] : matchProblems(write, plan, data));
    if (faults.length === 0)
      return [
        writeMode === 'insert' ? { data, index, tuple: undefined } : keyed(write, matchFields, data, index),
      ];
    fail(index, faults);
    return [];
  });
  // With no unique index to stop them, two loads could both find no match and both insert.
  if (writeMode === 'upsert') assertKept(write, matchFields);
  if (writeMode === 'upsert') await lockName(write.unit, `load ${write.registered.name}`);
  await inRounds<Keyed>(readable, async (round) => {
    const matches = await lockMatches(write, matchFields, round);
    const [inserts, updates]: [Intent[], Intent[]] = [[], []];
    const waiting: Keyed[] = [];
    const met = new Set<unknown>();
    const sortRows = async (): Promise<void> => {
      for (const [i, { data, index }] of round.entries()) {
        const [previous = null, another] = matches[i]!;
        const field = matchFields[0] ?? '_record';
        const isRepeat = previous !== null && !another && met.has(previous[compiled.key]);
        if (previous) met.add(previous[compiled.key]);
        if (isRepeat) waiting.push(round[i]!);
        else if (another)
          fail(index, [
            {
              field,
              code: 'ambiguous_match',
              message: `Several records have this ${matchFields.join(' and ')}.`,
            },
          ]);
        else if (!previous && writeMode === 'update')
          note(index, { ok: true, action: 'skipped', code: 'no_match' });
        else if (
          permit &&
          !(await permit(
            previous ? 'update' : 'create',
            previous ?? (data as Row),
            previous ? (data as Row) : undefined,
          ))
        ) {
          fail(index, [
            { field: '_record', code: 'PERMISSION_DENIED', message: 'You may not write this record.' },
          ]);
        } else (previous ? updates : inserts).push({ previous, data, index });
      }
    };
    await (permit ? write.core.runCallbacks(write.unit, sortRows) : sortRows());
    await step(inserts);
    await step(updates);
    // An update may have given up the unique value that a new row wanted.
    if (updates.length > 0)
      await step(inserts.filter(({ index }) => results[index!]!.code === 'unique_violation'));
    return waiting;
  });
  return { results, snapshots };
}
