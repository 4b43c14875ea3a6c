import type { ObjectWrite } from '../pipeline/object-write.js';
import { holdRefusedRow } from '../pipeline/refusal-channel.js';
import { deleteUnreferenced } from '../records/delete-unreferenced.js';
import { lockByKeys } from '../records/match.js';
import { writeEach } from '../records/write-each.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import type { SnapshotContent } from '../system/import-jobs.js';
import { STAMPS, type ChangeFinder, type ImportedRow } from './changed-since.js';
import { readSnapshot } from './snapshots.js';

/** A row that undo left alone. */
export interface Kept {
  id: Key;
  reason: 'changed' | 'deleted' | 'erased' | 'referenced' | 'refused';
  message: string;
}

/** Takes back what one step of an import wrote. */
export class UndoStep {
  deleted = 0;
  readonly restored: Key[] = [];
  readonly kept: Kept[] = [];

  constructor(
    private readonly write: ObjectWrite,
    private readonly changes: ChangeFinder,
  ) {}

  /** An import may have written a row twice. `spared` has those whose later write was left alone, as this must be. */
  async run(snapshot: SnapshotContent, spared: ReadonlySet<Key>): Promise<void> {
    for (const id of snapshot.erased ?? []) {
      if (spared.has(id)) continue;
      this.kept.push({ id, reason: 'erased', message: 'Its values have been erased since the import.' });
    }
    const rows = await this.lockRows(snapshot, spared);
    const changes = await this.changes.describe(rows, snapshot.historyId);
    for (const [i, message] of changes.entries()) {
      if (message !== undefined) this.kept.push({ id: rows[i]!.id, reason: 'changed', message });
    }
    const untouched = rows.filter((_, i) => changes[i] === undefined);
    await (snapshot.before ? this.restore(untouched) : this.delete(untouched));
  }

  private async lockRows(snapshot: SnapshotContent, spared: ReadonlySet<Key>): Promise<ImportedRow[]> {
    const keyField = snapshot.fields[0]!;
    const written = readSnapshot(snapshot).filter(({ record }) => !spared.has(record[keyField] as Key));
    const ids = written.map(({ record }) => record[keyField] as Key);
    const rows: ImportedRow[] = [];
    for (const [i, current] of (await lockByKeys(this.write, ids)).entries()) {
      const id = ids[i]!;
      if (current) rows.push({ ...written[i]!, id, current });
      else this.kept.push({ id, reason: 'deleted', message: 'It has been deleted since the import.' });
    }
    return rows;
  }

  private async restore(rows: readonly ImportedRow[]): Promise<void> {
    // The last goes first, since it may have taken a unique value that an earlier one gave up.
    const lastFirst = rows.toReversed();
    const intents = lastFirst.map(({ current, before }) => ({
      previous: current,
      data: this.toPatch(before!),
    }));
    for (const [i, { problems }] of (await writeEach(this.write, intents)).entries()) {
      const { id } = lastFirst[i]!;
      if (problems) this.keepRefused(id, problems, 'update');
      else this.restored.push(id);
    }
  }

  private keepRefused(id: Key, problems: readonly Problem[], event: 'update' | 'delete'): void {
    this.kept.push({ id, reason: 'refused', message: problems.map(({ message }) => message).join(' ') });
    holdRefusedRow(this.write, problems, { ids: [id], event });
  }

  private toPatch(before: Row): Row {
    const { compiled, table, ctx } = this.write;
    const isStampedAnew = ctx.preserveAudit !== true && compiled.object.systemFields !== false;
    const isRestored = (name: string): boolean =>
      Object.hasOwn(table.blank, name) && !(isStampedAnew && STAMPS.includes(name));
    return Object.fromEntries(Object.entries(before).filter(([name]) => isRestored(name)));
  }

  private async delete(rows: readonly ImportedRow[]): Promise<void> {
    const { deleted, referenced, vetoed, refused } = await deleteUnreferenced(
      this.write,
      rows.map(({ current }) => current).reverse(),
    );
    this.deleted += deleted;
    for (const [id, by] of referenced) {
      this.kept.push({ id, reason: 'referenced', message: `A record of ${by} points to it.` });
    }
    for (const id of vetoed) {
      const message = 'A trigger or a policy of its table keeps it.';
      this.keepRefused(id, [{ field: '_record', code: 'PERMISSION_DENIED', message }], 'delete');
    }
    for (const [id, problems] of refused) this.keepRefused(id, problems, 'delete');
  }
}
