import type { ObjectWrite } from '../pipeline/object-write.js';
import { pointsToItsKind } from '../pipeline/registered-object.js';
import type { CompiledObject } from '../rules/compile.js';
import { asState } from '../rules/machines.js';
import type { Key, Row } from '../schema/row.js';
import { estimateSize } from '../schema/size.js';
import type { SnapshotContent } from '../system/import-jobs.js';
import { readLastHistoryId } from '../system/later-history.js';
import { keepsHistory } from '../system/tracked-fields.js';

/** A row that an import has written. */
export interface WrittenRow {
  readonly record: Row;
  /** For an update, the values that it overwrote. */
  readonly before: Row | undefined;
}

/** Keeps one snapshot well within MySQL's packet size. */
const MOST_CHARACTERS = 2e6;

/** What would undo the writing of some rows, which are all inserts or all updates. */
export async function takeSnapshots(
  write: ObjectWrite,
  rows: readonly WrittenRow[],
): Promise<SnapshotContent[]> {
  const { unit, table, compiled } = write;
  const historyId = keepsHistory(compiled)
    ? await unit.run(readLastHistoryId(table, pickLastRecorded(compiled, rows)))
    : undefined;
  const fields = Object.keys(table.blank);
  const mayHaveCycles = pointsToItsKind(write.registered);
  const snapshots: SnapshotContent[] = [];
  let size = Infinity;
  for (const { record, before } of rows) {
    if (size >= MOST_CHARACTERS) {
      const continues = (mayHaveCycles && !before && snapshots.length > 0) || undefined;
      snapshots.push({ fields, after: [], before: before && [], historyId, continues });
      size = 0;
    }
    const snapshot = snapshots.at(-1)!;
    const after = fields.map((name) => record[name]);
    snapshot.after.push(after);
    size += estimateSize(after, MOST_CHARACTERS);
    if (before) {
      snapshot.before!.push(before);
      size += estimateSize(before, MOST_CHARACTERS);
    }
  }
  return snapshots;
}

/**
 * The keys among which is the one whose history was written last. New rows that start in the same states are
 * recorded in order, so the last of them will do. Asking for every key took up to a sixth of an import's time.
 */
function pickLastRecorded({ key, stateFields }: CompiledObject, rows: readonly WrittenRow[]): Key[] {
  const keys: Key[] = [];
  const lastByStates = new Map<string, Key>();
  for (const { record, before } of rows) {
    const states = stateFields.map((field) => asState(record[field]));
    if (before || states.every((state) => state === null)) keys.push(record[key] as Key);
    else lastByStates.set(states.join('\0'), record[key] as Key);
  }
  return [...keys, ...lastByStates.values()];
}

export function readSnapshot({ fields, after, before }: SnapshotContent): WrittenRow[] {
  return after.map((values, i) => {
    const record: Row = {};
    for (const [at, name] of fields.entries()) record[name] = values[at];
    return { record, before: before?.[i] };
  });
}
