import type { Batch } from '../pipeline/batch.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockMatches } from '../records/match.js';
import type { CompiledObject } from '../rules/compile.js';
import type { PlannedRecord, SeedPlan } from '../rules/seed-plan.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { PAGE_SIZE } from '../tables/chunks.js';
import { updateRows } from '../tables/update-rows.js';

/** A record's values, to write over a stored row or as a new one. */
export interface SeedWrite {
  readonly record: PlannedRecord;
  readonly previous: Row | null;
  readonly data: Row;
}

/** Turns the natural keys in seed lookups into ids. */
export class SeedLinks {
  private readonly ids = new Map<PlannedRecord, Key>();
  private readonly owners = new Map<string, PlannedRecord>();
  private readonly outside = new Map<CompiledObject, Map<string, Key>>();
  private readonly unfinished: { write: ObjectWrite; record: PlannedRecord; field: string }[] = [];
  private standIns = 0;

  constructor(
    private readonly plan: SeedPlan,
    private readonly scope: Row,
    private readonly open: (object: string) => Promise<ObjectWrite>,
  ) {}

  /** Notes a record's row. Answers false if that is the row of another record of its dataset. */
  settle(record: PlannedRecord, id: Key): boolean {
    const row = `${record.dataset.position} ${id}`;
    this.ids.set(record, id);
    if (!this.owners.has(row)) this.owners.set(row, record);
    return this.owners.get(row) === record;
  }

  /** Looks in the database, by natural key and then by id, for the targets that the seeds do not create. */
  async findOutside(): Promise<void> {
    const wanted = new Map<CompiledObject, Map<string, unknown>>();
    for (const { compiled, records } of this.plan.datasets) {
      for (const [field, target] of this.plan.lookupsOf(compiled)) {
        const references = wanted.get(target) ?? wanted.set(target, new Map()).get(target)!;
        for (const reference of records.flatMap(({ values }) =>
          this.plan.referencesIn(compiled, field, values[field]),
        )) {
          if (!this.plan.find(target, reference)) references.set(this.plan.nameOf(reference), reference);
        }
      }
    }
    for (const [target, references] of wanted) {
      const write = await this.open(target.object.name);
      const found = this.outside.set(target, new Map()).get(target)!;
      const scoped = Object.keys(this.scope).filter((name) => target.fields.has(name));
      for (const keyFields of [this.plan.naturalKeyOf(target), [target.key]]) {
        const fields = [...new Set([...keyFields, ...(keyFields[0] === target.key ? [] : scoped)])];
        const open = [...references].filter(
          ([name, reference]) => !found.has(name) && [reference].flat().length === keyFields.length,
        );
        for (let start = 0; start < open.length; start += PAGE_SIZE) {
          const page = open.slice(start, start + PAGE_SIZE);
          const valuesOf = (reference: unknown): Row => ({
            ...this.scope,
            ...Object.fromEntries(keyFields.map((name, i) => [name, [reference].flat()[i]])),
          });
          const matches = await lockMatches(
            write,
            fields,
            page.map(([, reference]) => valuesOf(reference)),
          );
          matches.forEach(
            (rows, i) => rows.length === 1 && found.set(page[i]![0], rows[0]![target.key] as Key),
          );
        }
      }
    }
  }

  /** The values by which a record's row can be found. One that points to a record not yet stored has none. */
  keyValues({ dataset: { compiled, keyFields }, values }: PlannedRecord): Row {
    const lookups = this.plan.lookupsOf(compiled).filter(([field]) => keyFields.includes(field));
    return {
      ...values,
      ...Object.fromEntries(lookups.map(([field, target]) => [field, this.findId(target, values[field])])),
    };
  }

  /** Judges and stores records. A lookup to one that comes later is judged on a stand-in, and set at the end. */
  async write(batch: Batch, writes: readonly SeedWrite[]): Promise<Row[]> {
    const { write } = batch;
    const resolved = writes.map(({ record, data }) => this.resolve(record, data));
    const drafts = await batch.judge(
      writes.map(({ record, previous }, i) => ({ previous, data: resolved[i]!.data, index: record.index })),
    );
    drafts.forEach((draft, i) => {
      draft.problems.unshift(...resolved[i]!.problems);
      for (const field of resolved[i]!.later) {
        // The table may have a foreign key, which would refuse the stand-in.
        if (write.table.columns.get(field)!.facts.nullable) draft.values[field] = null;
        this.unfinished.push({ write, record: writes[i]!.record, field });
      }
    });
    const rows = await batch.accept(drafts);
    rows.forEach((row, i) => this.settle(writes[i]!.record, row[write.compiled.key] as Key));
    return rows;
  }

  async closeCycles(): Promise<void> {
    for (const { write, record, field } of this.unfinished) {
      const { table, unit, compiled } = write;
      const id = this.resolve(record, { [field]: record.values[field] }).data[field];
      const values = { [field]: table.fit(table.columns.get(field)!, id) };
      await updateRows(
        unit,
        table,
        [{ previous: { [compiled.key]: this.ids.get(record) }, values }],
        false,
      ).catch((error: unknown) => {
        throw table.explain(error);
      });
    }
  }

  private findId(target: CompiledObject, reference: unknown): Key | undefined {
    const seeded = this.plan.find(target, reference);
    return seeded ? this.ids.get(seeded) : this.outside.get(target)?.get(this.plan.nameOf(reference));
  }

  private resolve(
    { dataset: { compiled } }: PlannedRecord,
    given: Row,
  ): { data: Row; later: string[]; problems: Problem[] } {
    const later = new Set<string>();
    const problems: Problem[] = [];
    const data = this.plan.withIds(compiled, given, (field, target, reference) => {
      const id = this.findId(target, reference);
      if (id !== undefined) return id;
      const seeded = this.plan.find(target, reference);
      if (seeded && seeded.dataset.mode !== 'update') later.add(field);
      else problems.push(this.plan.unknownReference(field, target, reference));
      return 2 ** 31 - ++this.standIns;
    });
    return { data, later: [...later], problems };
  }
}
