import { namesComputed } from '../pipeline/complete.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockByKeys, planWrites, type Decision, type PlannedWrite } from '../records/match.js';
import type { PlannedDataset } from '../rules/seed-dataset.js';
import { ValidationError, type Problem } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Remembered, SeedMemory } from '../system/seed-memory.js';
import { inPages } from '../tables/chunks.js';
import { fingerprint, hashRow } from './seed-hashes.js';
import type { SeedLinks } from './seed-links.js';
import { SeedMatcher, type MatchedSeed } from './seed-match.js';
import { SeedWriter } from './seed-writer.js';

export interface SeedCounts {
  created: number;
  updated: number;
  skipped: number;
}

/** What the datasets of one load share. */
export interface SeedLoad {
  readonly links: SeedLinks;
  readonly scope: Readonly<Row>;
  readonly overwrite: boolean;
  /** The stored rows that some dataset has matched, each as its object's name and its key. */
  readonly matchedRows: Set<string>;
}

/** How many refused records an error names. All are counted. */
const MOST_NAMED = 100;

/** Throws if planning or matching has given any of a dataset's records a problem. */
export function assertSound({ compiled, records }: PlannedDataset): void {
  const refused = records.filter(({ problems }) => problems.length > 0);
  if (refused.length === 0) return;
  const placed = refused
    .slice(0, MOST_NAMED)
    .flatMap(({ problems, index }) => problems.map((problem): Problem => ({ ...problem, index })));
  throw new ValidationError(compiled.object.name, placed, { count: refused.length });
}

/** The load of one dataset. It writes what is new or changed in its records, and remembers it. */
export class DatasetLoad {
  readonly counts: SeedCounts = { created: 0, updated: 0, skipped: 0 };
  private readonly writer: SeedWriter;
  private matched: MatchedSeed[] = [];
  /** Records whose row an earlier dataset has matched too, and may change. */
  private readonly repeats: MatchedSeed[] = [];

  constructor(
    readonly dataset: PlannedDataset,
    private readonly write: ObjectWrite,
    private readonly memory: SeedMemory,
    private readonly load: SeedLoad,
  ) {
    this.writer = new SeedWriter(write, load.links);
  }

  /** Finds and locks the row of each record that has one. */
  async match(): Promise<void> {
    const { dataset, write, memory, load } = this;
    const matcher = new SeedMatcher(write, memory, load.links, load.scope);
    this.matched = [];
    for (const page of inPages(dataset.records)) {
      for (const row of await matcher.match(page)) {
        if (dataset.mode === 'update') this.matched.push(row);
        else this.takeMatch(row);
      }
    }
    assertSound(dataset);
  }

  /** Writes the matched records, some perhaps provisionally. */
  async writeMatched(): Promise<void> {
    for (const page of inPages(this.matched)) await this.writePage(page);
    this.writer.assertAccepted();
  }

  /** Completes the provisional rows, once every dataset has created its records. */
  finish(): Promise<void> {
    return this.writer.finish();
  }

  /** Writes the repeats, over their rows as the earlier datasets have left them. */
  async writeRepeats(): Promise<void> {
    const { write } = this;
    for (const page of inPages(this.repeats)) {
      const keys = page.map(({ records }) => records[0]![write.compiled.key]);
      const rows = await lockByKeys(write, keys, { ignoresScope: true });
      await this.writePage(page.map((repeat, i) => ({ ...repeat, records: [rows[i]!] })));
    }
    this.writer.assertAccepted();
  }

  private takeMatch(row: MatchedSeed): void {
    const { write, load } = this;
    const [stored] = row.records;
    if (!stored) {
      if (write.registered.referrers.length > 0) load.links.reserveId(write, row.seed);
      this.matched.push(row);
      return;
    }
    const name = `${write.registered.name} ${String(stored[write.compiled.key])}`;
    (load.matchedRows.has(name) ? this.repeats : this.matched).push(row);
    load.matchedRows.add(name);
  }

  private async writePage(page: readonly MatchedSeed[]): Promise<void> {
    const { inserts, updates } = await planWrites(this.write, page, (row) => this.decide(row));
    this.counts.skipped += page.length - inserts.length - updates.length;
    // Updates go first, since one may give up a unique value that a new record takes.
    this.counts.updated += await this.store(updates);
    this.counts.created += await this.store(inserts);
  }

  /** Only the fields whose seed has changed are written, so that users keep their edits to the rest. */
  private decide({ seed, records, hashes }: MatchedSeed): Decision {
    const { mode } = this.dataset;
    if (records.length > 0 ? mode === 'ignore' : mode === 'update') return undefined;
    if (!hashes || this.load.overwrite) {
      const { values } = seed;
      return {
        data: namesComputed(this.write, values) ? this.pickStored(values, Object.keys(values)) : values,
      };
    }
    const changed = Object.keys(seed.source).filter(
      (name) => hashes[name] !== fingerprint(seed.source[name]),
    );
    const data = this.pickStored(seed.values, changed);
    return Object.keys(data).length === 0 ? undefined : { data };
  }

  /** A seed that was exported has its formulas and summaries. Nothing stores those, so they are left out. */
  private pickStored(values: Row, names: readonly string[]): Row {
    const stored = names.filter((name) => !this.dataset.compiled.computed.has(name));
    return Object.fromEntries(stored.map((name) => [name, values[name]]));
  }

  /** Gives the number of rows that were stored. */
  private async store(planned: readonly PlannedWrite<MatchedSeed>[]): Promise<number> {
    const writes = planned.map(({ row, previous, data }) => ({
      seed: row.seed,
      previous,
      values: data as Row,
    }));
    const stored = await this.writer.store(writes);
    const memories: Remembered[] = [];
    for (const { row } of planned) {
      const record = stored.get(row.seed);
      if (record && row.seedKey !== undefined) memories.push(this.toMemory(row.seedKey, row, record));
    }
    await this.memory.remember(memories);
    return stored.size;
  }

  private toMemory(seedKey: string, { seed, hashes: known }: MatchedSeed, record: Row): Remembered {
    const hashes = { ...known };
    for (const name in seed.source) hashes[name] = fingerprint(seed.source[name]);
    const recordId = String(record[this.write.compiled.key]);
    return { seedKey, rowKey: hashRow(this.write, record), recordId, hashes };
  }
}
