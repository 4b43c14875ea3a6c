import { keysIn } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { holdRefusedRow } from '../pipeline/refusal-channel.js';
import { removeRows } from '../records/delete.js';
import { lockByKeys } from '../records/match.js';
import { referringRows } from '../records/referrers.js';
import { writeEach } from '../records/write-each.js';
import type { Key, Row } from '../schema/row.js';
import type { SnapshotContent } from '../system/import-jobs.js';
import { heldByForeignKeys } from '../tables/foreign-keys.js';
import { excludeNewReferrers } from '../tables/key-locks.js';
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
    await (snapshot.before ? this.restore(untouched) : this.deleteUnreferenced(untouched));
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
      if (!problems) {
        this.restored.push(id);
        continue;
      }
      this.kept.push({ id, reason: 'refused', message: problems.map(({ message }) => message).join(' ') });
      holdRefusedRow(this.write, problems, { ids: [id], event: 'update' });
    }
  }

  private toPatch(before: Row): Row {
    const { compiled, table, ctx } = this.write;
    const isStampedAnew = ctx.preserveAudit !== true && compiled.object.systemFields !== false;
    const isRestored = (name: string): boolean =>
      Object.hasOwn(table.blank, name) && !(isStampedAnew && STAMPS.includes(name));
    return Object.fromEntries(Object.entries(before).filter(([name]) => isRestored(name)));
  }

  /** Deletes the rows that nothing points to, and then those that only they pointed to. */
  private async deleteUnreferenced(given: readonly ImportedRow[]): Promise<void> {
    let rows = given;
    while (rows.length > 0) {
      const keys = rows.map(({ id }) => id);
      const referrers = await findReferrers(this.write, keys);
      const free = rows.filter(({ id }) => !referrers.has(String(id)));
      if (free.length === 0) {
        for (const id of keys) {
          const message = `A record of ${referrers.get(String(id))} points to it.`;
          this.kept.push({ id, reason: 'referenced', message });
        }
        return;
      }
      await this.delete(free.map(({ current }) => current));
      rows = rows.filter(({ id }) => referrers.has(String(id)));
    }
  }

  private async delete(rows: readonly Row[]): Promise<void> {
    const vetoed = await removeRows(this.write, rows);
    this.deleted += rows.length - vetoed.length;
    for (const row of vetoed) {
      const id = row[this.write.compiled.key] as Key;
      const message = 'A trigger or a policy of its table keeps it.';
      this.kept.push({ id, reason: 'refused', message });
      const problem = { field: '_record', code: 'PERMISSION_DENIED', message };
      holdRefusedRow(this.write, [problem], { ids: [id], event: 'delete' });
    }
  }
}

/** For each of these rows that another points to, by a lookup or by a foreign key, where that other is. */
async function findReferrers(write: ObjectWrite, keys: readonly Key[]): Promise<Map<string, string>> {
  await write.unit.run(excludeNewReferrers(write.table, keys));
  const referrers = await heldByForeignKeys(write.unit, write.table, keys);
  for (const link of write.registered.referrers) {
    for (const row of await referringRows(write, link, keys)) {
      const ownKey = link.from === write.registered ? String(row[write.compiled.key]) : undefined;
      for (const id of keysIn(row[link.field.name]).map(String)) {
        if (id !== ownKey) referrers.set(id, link.from.name);
      }
    }
  }
  return referrers;
}
