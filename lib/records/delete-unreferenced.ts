// Deletes those of some rows that nothing else points to. They may point to each other, in chains and in cycles.
import type { ForeignKey } from '../db/dialects/facts.js';
import { keysIn } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { hasCode, ValidationError, type Problem } from '../schema/errors.js';
import { findReachable } from '../schema/graphs.js';
import type { Key, Row } from '../schema/row.js';
import { heldByForeignKeys } from '../tables/foreign-keys.js';
import { excludeNewReferrers } from '../tables/key-locks.js';
import { bisect } from './bisect.js';
import { removeRows } from './delete.js';
import { referringRows } from './referrers.js';
import { writeEach } from './write-each.js';

export interface Deleted {
  deleted: number;
  /** The rows that stay since another points to them, each with the name of that other's object or table. */
  readonly referenced: Map<Key, string>;
  /** The rows that a trigger or a policy has kept. */
  readonly vetoed: Key[];
  /** The rows that a rule has kept. */
  readonly refused: Map<Key, Problem[]>;
}

/** Takes a delete of several rows out of its savepoint. */
class SomeWereKept extends Error {}

/** The rows must be locked. It never cascades. */
export async function deleteUnreferenced(write: ObjectWrite, rows: readonly Row[]): Promise<Deleted> {
  const outcome: Deleted = { deleted: 0, referenced: new Map(), vetoed: [], refused: new Map() };
  if (rows.length === 0) return outcome;
  const foreignKeys = await write.run(write.unit.dialect.foreignKeysTo(write.table.name));
  await new UnreferencedDeletion(write, foreignKeys, outcome).run(rows);
  return outcome;
}

class UnreferencedDeletion {
  constructor(
    private readonly write: ObjectWrite,
    private readonly foreignKeys: readonly ForeignKey[],
    private readonly outcome: Deleted,
  ) {}

  async run(rows: readonly Row[]): Promise<void> {
    const { unit, table } = this.write;
    await unit.run(excludeNewReferrers(table, rows.map(this.keyOf)));
    const free = await this.leaveOutReferenced(rows);
    if (await this.tryTogether(free)) this.outcome.deleted += free.length;
    else await this.deleteInLayers(free);
  }

  /** A row that stays keeps those that it points to. Foreign keys that are no lookups show that only in the next round. */
  private async leaveOutReferenced(given: readonly Row[]): Promise<readonly Row[]> {
    let rows = given;
    while (rows.length > 0) {
      const referrers = await this.findReferrers(rows);
      if (referrers.size === 0) break;
      const byKey = new Map(rows.map((row) => [this.nameOf(row), row]));
      const staying = findReachable(referrers.keys(), (key) =>
        byKey.has(key) ? this.listTargets(byKey.get(key)!) : [],
      );
      const left: Row[] = [];
      for (const [key, row] of byKey) {
        if (!staying.has(key)) left.push(row);
        else this.outcome.referenced.set(this.keyOf(row), referrers.get(key) ?? this.write.registered.name);
      }
      rows = left;
    }
    return rows;
  }

  /** It fails where a rule refuses, a foreign key is checked row by row, or a trigger keeps a row whose target has gone with it. */
  private async tryTogether(rows: readonly Row[], prepare?: () => Promise<unknown>): Promise<boolean> {
    if (rows.length === 0) return true;
    try {
      await this.write.separately(async () => {
        await prepare?.();
        if ((await removeRows(this.write, rows)).length > 0) throw new SomeWereKept();
      });
      return true;
    } catch (error) {
      const isFromForeignKey = hasCode(error, 'DELETE_RESTRICTED') || hasCode(error, 'CONSTRAINT_VIOLATION');
      if (error instanceof SomeWereKept || error instanceof ValidationError || isFromForeignKey) return false;
      throw error;
    }
  }

  /** Deletes the rows that nothing points to, and then those that only they pointed to. */
  private async deleteInLayers(given: readonly Row[]): Promise<void> {
    let rows = given.map((row) => ({ row, name: this.nameOf(row), targets: this.listTargets(row) }));
    while (rows.length > 0) {
      const pointedTo = new Set(rows.flatMap(({ targets }) => targets));
      const leaves = rows.filter(({ name }) => !pointedTo.has(name)).map(({ row }) => row);
      const referrers = await this.findReferrers(leaves, false);
      const free = new Set(leaves.filter((row) => !referrers.has(this.nameOf(row))));
      if (free.size === 0) return this.deleteCycles(rows.map(({ row }) => row));
      await bisect([...free], (part) => this.tryPart(part));
      rows = rows.filter(({ row }) => !free.has(row));
    }
  }

  /** Deletes rows that nothing points to, unless a rule refuses one of several. */
  private async tryPart(rows: readonly Row[]): Promise<boolean> {
    const { outcome, write } = this;
    try {
      const vetoed = await write.separately(() => removeRows(write, rows));
      outcome.deleted += rows.length - vetoed.length;
      outcome.vetoed.push(...vetoed.map(this.keyOf));
      return true;
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      if (rows.length === 1) outcome.refused.set(this.keyOf(rows[0]!), error.fields);
      return rows.length === 1;
    }
  }

  /** A foreign key that is checked row by row lets a cycle go only once its lookups have been cleared. */
  private async deleteCycles(given: readonly Row[]): Promise<void> {
    const { outcome, write } = this;
    const rows = await this.leaveOutReferenced(given);
    const data = Object.fromEntries(this.ownLookups.map((name) => [name, null]));
    const unlink = (): Promise<unknown> =>
      writeEach(
        write,
        rows.map((previous) => ({ previous, data })),
      );
    if (await this.tryTogether(rows, unlink)) outcome.deleted += rows.length;
    else for (const row of rows) outcome.referenced.set(this.keyOf(row), write.registered.name);
  }

  /** For each of these rows that another points to, by a lookup or a foreign key, where that other is. */
  private async findReferrers(rows: readonly Row[], goTogether = true): Promise<Map<string, string>> {
    const { write } = this;
    const keys = rows.map(this.keyOf);
    if (keys.length === 0) return new Map();
    const names = new Set(keys.map(String));
    const referrers = await heldByForeignKeys(write.unit, write.table, this.foreignKeys, keys, goTogether);
    for (const link of write.registered.referrers) {
      for (const row of await write.run(referringRows(write, link, keys))) {
        if (link.from === write.registered && names.has(this.nameOf(row))) continue;
        for (const key of keysIn(row[link.field.name]).map(String)) {
          if (names.has(key)) referrers.set(key, link.from.name);
        }
      }
    }
    return referrers;
  }

  /** The records of its own object that a row points to. */
  private listTargets(row: Row): string[] {
    return this.ownLookups.flatMap((name) => keysIn(row[name]).map(String));
  }

  private get ownLookups(): string[] {
    return this.write.registered.lookups.filter(({ from, to }) => from === to).map(({ field }) => field.name);
  }

  private readonly keyOf = (row: Row): Key => row[this.write.compiled.key] as Key;

  private nameOf(row: Row): string {
    return String(this.keyOf(row));
  }
}
