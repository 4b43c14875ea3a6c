import type { ObjectWrite } from '../pipeline/object-write.js';
import { findReferenced, reserveKey } from '../records/references.js';
import type { CompiledObject } from '../rules/compile.js';
import { referencesIn, showReference } from '../rules/natural-keys.js';
import type { PlannedRecord } from '../rules/seed-dataset.js';
import { withIds, type SeedPlan } from '../rules/seed-plan.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';

/** A lookup to a seed record that has no row yet. */
export interface AwaitedLink {
  readonly field: string;
  readonly target: PlannedRecord;
  /** Whether the lookup holds the id that its target will have. If not, it holds a stand-in. */
  readonly hasRealId: boolean;
}

/** A seed record's values, with ids in its lookups. */
export interface LinkedValues {
  readonly data: Row;
  readonly awaited: AwaitedLink[];
  /** For the references that name nothing. */
  readonly problems: Problem[];
}

/** Stand-ins count down from here. They differ from each other, since a lookup may be unique. */
const LARGEST_INTEGER = 2 ** 31 - 1;

/** Turns the natural keys in seed lookups into ids. */
export class SeedLinks {
  private readonly storedIds = new Map<PlannedRecord, Key>();
  private readonly reservedIds = new Map<PlannedRecord, Key>();
  private readonly owners = new Map<string, PlannedRecord>();
  /** The ids of the targets that are in no dataset, by their references. */
  private readonly outsiders = new Map<CompiledObject, Map<string, Key | undefined>>();
  private nextStandIn = LARGEST_INTEGER;

  constructor(private readonly plan: SeedPlan) {}

  /** Looks in the database for the targets that the seeds do not hold. */
  async findOutsiders(
    open: (object: CompiledObject) => Promise<ObjectWrite>,
    scope: Readonly<Row>,
  ): Promise<void> {
    for (const [target, byName] of this.listOutsiders()) {
      const write = await open(target);
      const references = [...byName.values()];
      const options = { lock: 'update', scope } as const;
      const named = await findReferenced(write, this.plan.findNaturalKey(target), references, options);
      const others = references.map((reference, i) => (named[i]!.length === 1 ? undefined : reference));
      const byId = await findReferenced(write, [target.key], others, options);
      const ids = named.map(
        (records, i) => (records.length === 1 ? records : byId[i]!)[0]?.[target.key] as Key | undefined,
      );
      this.outsiders.set(target, new Map([...byName.keys()].map((name, i) => [name, ids[i]])));
    }
  }

  /** Notes the row that a record has been matched to. Answers false if another of its dataset has that row. */
  claim(seed: PlannedRecord, id: Key): boolean {
    const row = `${seed.dataset.position} ${id}`;
    this.storedIds.set(seed, id);
    if (!this.owners.has(row)) this.owners.set(row, seed);
    return this.owners.get(row) === seed;
  }

  /** Settles the id of a record that is to be inserted, unless only the insert can tell it. */
  reserveId(write: ObjectWrite, seed: PlannedRecord): void {
    const id = reserveKey(write, seed.values);
    if (id !== undefined) this.reservedIds.set(seed, id);
  }

  noteStored(seed: PlannedRecord, id: Key): void {
    this.storedIds.set(seed, id);
  }

  /** The values by which a record's row can be found. A lookup to a record that has no row yet has none. */
  readKeyValues({ dataset, values }: PlannedRecord): Row {
    const keyValues = { ...values };
    for (const { field, target } of dataset.lookups) {
      if (!dataset.keyFields.includes(field)) continue;
      const seeded = this.plan.find(target, values[field]);
      keyValues[field] = seeded ? this.storedIds.get(seeded) : this.findOutsider(target, values[field]);
    }
    return keyValues;
  }

  /** Puts ids into some of a record's values. A new record also gets its own, if that is settled. */
  link(seed: PlannedRecord, values: Row, isNew: boolean): LinkedValues {
    const awaited: AwaitedLink[] = [];
    const problems: Problem[] = [];
    const data = withIds(seed.dataset, values, (lookup, reference) => {
      const target = this.plan.find(lookup.target, reference);
      const id = target ? this.storedIds.get(target) : this.findOutsider(lookup.target, reference);
      if (id !== undefined) return id;
      if (!target || target.dataset.mode === 'update') {
        problems.push(this.plan.unknownReference(lookup, reference));
        return this.nextStandIn--;
      }
      const reserved = this.reservedIds.get(target);
      // A row may point to itself from the start, even through a foreign key.
      if (target !== seed || reserved === undefined) {
        awaited.push({ field: lookup.field, target, hasRealId: reserved !== undefined });
      }
      return reserved ?? this.nextStandIn--;
    });
    const ownId = this.storedIds.get(seed) ?? this.reservedIds.get(seed);
    if (isNew && ownId !== undefined) data[seed.dataset.compiled.key] = ownId;
    return { data, awaited, problems };
  }

  private findOutsider(target: CompiledObject, reference: unknown): Key | undefined {
    return this.outsiders.get(target)?.get(showReference(reference));
  }

  private listOutsiders(): Map<CompiledObject, Map<string, unknown>> {
    const wanted = new Map<CompiledObject, Map<string, unknown>>();
    for (const { lookups, records } of this.plan.datasets) {
      for (const lookup of lookups) {
        const byName = wanted.get(lookup.target) ?? new Map<string, unknown>();
        for (const reference of records.flatMap(({ values }) => referencesIn(lookup, values[lookup.field]))) {
          if (!this.plan.find(lookup.target, reference)) byName.set(showReference(reference), reference);
        }
        if (byName.size > 0) wanted.set(lookup.target, byName);
      }
    }
    return wanted;
  }
}
