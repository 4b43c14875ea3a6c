// Tells whether a row is still as an import left it. Equal values do not prove that: a record may have
// moved away and back, or have been deleted and made anew.
import type { ObjectWrite } from '../pipeline/object-write.js';
import { asState } from '../rules/machines.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import { withoutMicros } from '../schema/time.js';
import { DELETED } from '../system/history.js';
import type { JobRow } from '../system/import-jobs.js';
import { readLaterEntries, type LaterEntry } from '../system/later-history.js';
import { keepsHistory } from '../system/tracked-fields.js';
import type { RegisteredObject } from '../pipeline/registered-object.js';
import type { WrittenRow } from './snapshots.js';

/** A row that an import wrote, and that row as it is now, under a lock. */
export interface ImportedRow extends WrittenRow {
  readonly id: Key;
  readonly current: Row;
}

export const STAMPS: readonly string[] = ['updated_at', 'updated_by'];

const MADE_ANEW = 'It has been deleted since the import, and made anew.';

/** The fields that an object's extensions keep up themselves. */
export function listMaintained({ extensions }: RegisteredObject): string[] {
  return extensions.flatMap(({ maintains = [] }) => maintains);
}

export class ChangeFinder {
  private readonly maintained: readonly string[];
  private readonly stamps: readonly string[];
  /** The fields that an undo gives back their values. It moves the others on. */
  private readonly compared: readonly string[];

  constructor(
    private readonly write: ObjectWrite,
    private readonly job: JobRow,
    /** Whether an undo may have stamped a row since the import. */
    private readonly mayBeRestamped: (id: Key) => boolean,
  ) {
    this.maintained = listMaintained(write.registered);
    this.stamps = write.compiled.object.systemFields === false ? [] : STAMPS;
    const movedOn = [...this.stamps, ...this.maintained];
    this.compared = Object.keys(write.table.blank).filter((name) => !movedOn.includes(name));
  }

  /**
   * Says of each row how it has changed, if it has. There is no `historyId` for a job of format 1, or for one whose
   * object had no history at the time.
   */
  async describe(
    rows: readonly ImportedRow[],
    historyId: number | undefined,
  ): Promise<(string | undefined)[]> {
    const { unit, table, compiled } = this.write;
    const keys = rows.map(({ id }) => id);
    const hasHistory = keepsHistory(compiled) && keys.length > 0;
    const entries = hasHistory ? await unit.run(readLaterEntries(table, keys, historyId ?? 0)) : undefined;
    return rows.map((row) => {
      const standing = withoutUndone(entries?.get(String(row.id)) ?? []);
      const later = historyId === undefined ? this.pickLater(row, standing) : standing;
      if (later.some(({ field }) => field === DELETED)) return MADE_ANEW;
      const changed = findDifferences(row, this.compared);
      if (changed.length > 0) return `It has been changed since the import: ${changed.join(', ')}.`;
      const moved = listFields(later.filter(({ isTracked }) => !isTracked));
      if (moved.length > 0) return `It has moved since the import, and come back: ${moved.join(', ')}.`;
      const edited = listFields(later).filter((field) => this.compared.includes(field));
      if (edited.length > 0)
        return `It has been changed since the import, and changed back: ${edited.join(', ')}.`;
      return this.wasSavedAgain(row) ? 'It has been saved again since the import.' : undefined;
    });
  }

  /**
   * Of a record's whole history, the entries that are known to follow the import's write: those after the
   * job's last activity and, if that write moved a state, those after the last move by an import before then.
   */
  private pickLater({ record, before }: ImportedRow, entries: readonly LaterEntry[]): LaterEntry[] {
    const hasMoved = this.write.compiled.stateFields.some((field) => {
      if (before && !Object.hasOwn(before, field)) return false;
      return asState(before?.[field]) !== asState(record[field]);
    });
    const isKnownEarlier = ({ atMs, source, field }: LaterEntry): boolean =>
      atMs <= this.job.updatedMs && (!hasMoved || (source === 'import' && field !== DELETED));
    return entries.slice(entries.findLastIndex(isKnownEarlier) + 1);
  }

  /** Where a field has no history, only versions and stamps show that it was changed and changed back. */
  private wasSavedAgain(row: ImportedRow): boolean {
    if (this.mayBeRestamped(row.id)) return false;
    if (findDifferences(row, this.write.compiled.versions).length > 0) return true;
    if (findDifferences(row, this.stamps).length === 0) return false;
    // Arming a timer is no edit, but a table that keeps its own stamps takes it for one.
    return findDifferences(row, this.maintained).length === 0;
  }
}

function listFields(entries: readonly LaterEntry[]): string[] {
  return [...new Set(entries.map(({ field }) => field))];
}

/** Leaves out each change by an import that an undo has taken back, and the undo's own. */
function withoutUndone(entries: readonly LaterEntry[]): LaterEntry[] {
  const standing: LaterEntry[] = [];
  for (const entry of entries) {
    const last = standing.findLastIndex(({ field }) => field === entry.field);
    const takesBack =
      entry.source === 'undo' && entry.field !== DELETED && standing[last]?.source === 'import';
    if (takesBack) standing.splice(last, 1);
    else standing.push(entry);
  }
  return standing;
}

function findDifferences({ record, current }: ImportedRow, fields: readonly string[]): string[] {
  // The snapshots of version 0.1.0 have times only to the millisecond.
  return fields.filter(
    (name) =>
      !sameValue(asInSnapshot(current[name]), record[name]) && withoutMicros(current[name]) !== record[name],
  );
}

/** A snapshot is JSON, in which a date is text. */
function asInSnapshot(value: unknown): unknown {
  return typeof value === 'object' ? JSON.parse(JSON.stringify(value)) : value;
}
