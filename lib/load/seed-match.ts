import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockByKeys, lockMatches, type MatchedRow } from '../records/match.js';
import type { PlannedRecord } from '../rules/seed-dataset.js';
import type { Key, Row } from '../schema/row.js';
import type { Remembered, SeedMemory } from '../system/seed-memory.js';
import { hashRow, hashSeedKeys } from './seed-hashes.js';
import type { SeedLinks } from './seed-links.js';

/** A seed record, with what the database knows of it. */
export interface MatchedSeed extends MatchedRow {
  readonly seed: PlannedRecord;
  /** What to remember it by. One that is always inserted is not remembered. */
  readonly seedKey?: string;
  /** What was last loaded into its row. */
  readonly hashes?: Remembered['hashes'];
}

/** Finds each record's row: the one that it was last loaded into, which may have been renamed, or else by its natural key. */
export class SeedMatcher {
  constructor(
    private readonly write: ObjectWrite,
    private readonly memory: SeedMemory,
    private readonly links: SeedLinks,
    private readonly scope: Readonly<Row>,
  ) {}

  /** Takes records of one dataset. Those whose row is in doubt are given a problem. */
  async match(seeds: readonly PlannedRecord[]): Promise<MatchedSeed[]> {
    const { write, memory, links, scope } = this;
    const { mode, keyFields } = seeds[0]!.dataset;
    if (mode === 'insert') return seeds.map((seed) => toMatched(seed, []));

    const scoped = Object.keys(scope)
      .filter((name) => write.compiled.fields.has(name) && !keyFields.includes(name))
      .sort();
    const naturalKeys = seeds.map(({ key }) => key!);
    const seedKeys = hashSeedKeys(write.registered.name, scope, scoped, naturalKeys);
    const bySeedKey = await memory.recall('seedKey', seedKeys);
    const memories = seedKeys.map((key) => bySeedKey.get(key));
    const followed = await this.lockRemembered(memories);

    const unfollowed = seeds.map((seed, i) => (followed[i] ? undefined : links.readKeyValues(seed)));
    const matches = await lockMatches(write, [...keyFields, ...scoped], unfollowed);
    // The seed may have been loaded under another natural key before.
    const rowKeys = matches.flat().map((row) => hashRow(write, row));
    const byRowKey = await memory.recall('rowKey', rowKeys);

    const findMemory = (i: number): Remembered | undefined => {
      const [row] = matches[i]!;
      if (!row) return followed[i] && memories[i];
      const rowKey = hashRow(write, row);
      return memories[i]?.rowKey === rowKey ? memories[i] : byRowKey.get(rowKey);
    };
    return seeds.map((seed, i) => {
      const records = followed[i] ? [followed[i]] : matches[i]!;
      this.claimRow(seed, records);
      return toMatched(seed, records, seedKeys[i], findMemory(i)?.hashes);
    });
  }

  /** The row that each memory is of, if it is still there. */
  private async lockRemembered(memories: readonly (Remembered | undefined)[]): Promise<(Row | undefined)[]> {
    const { write } = this;
    // A database may give a deleted row's number to another, and only `created_at` can tell those apart.
    if (write.table.key.facts.auto && !write.compiled.fields.has('created_at')) return [];
    const ids = memories.map((memory) => memory?.recordId);
    const rows = await lockByKeys(write, ids);
    return rows.map((row, i) => (row && hashRow(write, row) === memories[i]!.rowKey ? row : undefined));
  }

  private claimRow(seed: PlannedRecord, [row, another]: readonly Row[]): void {
    if (!row) return;
    const isOwner = this.links.claim(seed, row[this.write.compiled.key] as Key);
    if (isOwner && !another) return;
    const { keyFields } = seed.dataset;
    const message = isOwner
      ? `Several stored records have this ${keyFields.join(' and ')}.`
      : `Another seed record's row has been given this ${keyFields.join(' and ')}.`;
    seed.problems.push({ field: keyFields[0]!, code: 'ambiguous_match', message });
  }
}

function toMatched(
  seed: PlannedRecord,
  records: readonly Row[],
  seedKey?: string,
  hashes?: Remembered['hashes'],
): MatchedSeed {
  return { seed, data: seed.values, index: seed.index, records, seedKey, hashes };
}
