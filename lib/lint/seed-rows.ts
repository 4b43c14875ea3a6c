import type { Draft } from '../rules/draft.js';
import type { Lookup } from '../rules/natural-keys.js';
import type { PlannedRecord } from '../rules/seed-dataset.js';
import { SEED_CONTEXT, withIds, type SeedPlan } from '../rules/seed-plan.js';
import { isBlank, type Row } from '../schema/row.js';
import { ExpectedIds, isKeyGenerated } from './seed-ids.js';

/** The rows that a load into an empty database would make of seed records. */
export class SeedRows {
  private readonly ids: ExpectedIds;
  private readonly rows = new Map<PlannedRecord, Row | undefined>();

  constructor(
    private readonly plan: SeedPlan,
    readonly now: Date,
  ) {
    this.ids = new ExpectedIds(plan);
  }

  /** A record's insert, before any rule has run. */
  prepare(record: PlannedRecord): Draft {
    const { compiled } = record.dataset;
    const data = withIds(record.dataset, record.values, ({ target }, reference) =>
      this.ids.ofReference(target, reference),
    );
    const generated = { [compiled.key]: isKeyGenerated(compiled) ? this.ids.ofRecord(record) : undefined };
    return compiled.prepare(null, data, { ...SEED_CONTEXT, now: this.now }, generated);
  }

  /** A record's row, for another's rules to read. There is none if its values are refused. */
  find(record: PlannedRecord): Row | undefined {
    if (!this.rows.has(record)) {
      const draft = this.prepare(record);
      record.dataset.compiled.conclude(draft);
      this.rows.set(record, draft.problems.length === 0 ? draft.values : undefined);
    }
    return this.rows.get(record);
  }

  /** The seed record that a single lookup points to, by the seed's reference or else by the lookup's default. */
  findTarget(record: PlannedRecord, { field, target }: Lookup): PlannedRecord | undefined {
    const reference = record.values[field] ?? this.find(record)?.[field];
    return isBlank(reference) ? undefined : this.plan.findCreated(target, reference);
  }
}
