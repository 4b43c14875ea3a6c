import { Batch } from '../pipeline/batch.js';
import type { Intent, RowDraft } from '../pipeline/change.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import {
  markCompleting,
  markProvisional,
  prepareProvisional,
  type ProvisionalRow,
} from '../pipeline/provisional.js';
import type { PlannedRecord } from '../rules/seed-dataset.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import type { AwaitedLink, LinkedValues, SeedLinks } from './seed-links.js';

/** Values of a seed record, to write over a stored row or as a new one. Their lookups hold natural keys. */
export interface SeedWrite {
  readonly seed: PlannedRecord;
  readonly previous: Row | null;
  readonly values: Row;
}

interface LinkedWrite extends SeedWrite, LinkedValues, Pick<Intent, 'index'> {}

/** Takes one dataset's records through the pipeline, whether or not the records that they point to exist yet. */
export class SeedWriter {
  private readonly batch: Batch;
  /** The groups of rows that have been stored provisionally. */
  private readonly unfinished: (SeedWrite & ProvisionalRow)[][] = [];
  private foreignKeyFields: ReadonlySet<string> | undefined;

  constructor(
    private readonly write: ObjectWrite,
    private readonly links: SeedLinks,
  ) {
    this.batch = new Batch(write);
  }

  /** Stores rows that are all inserts or all updates, and gives each record's. None is stored after a refusal. */
  async store(writes: readonly SeedWrite[]): Promise<Map<PlannedRecord, Row>> {
    const stored = new Map<PlannedRecord, Row>();
    let waiting = writes.map((each) => this.link(each));
    if (waiting.some(awaitsTargets)) this.foreignKeyFields ??= await findForeignKeyFields(this.write);
    while (waiting.length > 0) {
      const group = this.chooseNextGroup(waiting, stored);
      // The groups before this one have given some of its targets their ids.
      const rows = await this.storeGroup(stored.size > 0 ? group.map((each) => this.link(each)) : group);
      for (const [i, row] of rows.entries()) {
        stored.set(group[i]!.seed, row);
        this.links.noteStored(group[i]!.seed, row[this.write.compiled.key] as Key);
      }
      const taken = new Set(group);
      waiting = waiting.filter((each) => !taken.has(each));
    }
    return stored;
  }

  /** Throws if any record has been refused so far. */
  assertAccepted(): void {
    this.batch.assertAccepted();
  }

  /** Judges the provisional rows on their real values, completes them and records them. Their targets must exist. */
  async finish(): Promise<void> {
    for (const group of this.unfinished.splice(0)) {
      const drafts = await this.judge(group.map((each) => this.link(each)));
      for (const [i, draft] of drafts.entries()) markCompleting(this.write.table, draft, group[i]!);
      await this.write.run(this.batch.accept(drafts));
    }
    await this.write.run(this.batch.finish());
  }

  private link({ seed, previous, values }: SeedWrite): LinkedWrite {
    return { seed, previous, values, index: seed.index, ...this.links.link(seed, values, !previous) };
  }

  /**
   * A column that is NOT NULL and has a foreign key takes neither a null nor a stand-in, so its row goes after
   * its target. In a cycle of those, all go together, and it is for the database to say whether they can.
   */
  private chooseNextGroup(waiting: LinkedWrite[], stored: ReadonlyMap<PlannedRecord, Row>): LinkedWrite[] {
    const isBlocking = ({ field, target }: AwaitedLink): boolean =>
      this.foreignKeyFields!.has(field) && !this.isNullable(field) && !stored.has(target);
    const free = waiting.filter(({ awaited }) => !awaited.some(isBlocking));
    return free.length > 0 ? free : waiting;
  }

  private async storeGroup(group: readonly LinkedWrite[]): Promise<Row[]> {
    if (!group.some(awaitsTargets)) return this.write.run(this.batch.accept(await this.judge(group)));

    // All are provisional, since storing some apart would number the rows in another order than their seeds'.
    const judged = (await this.judge(group.filter((each) => !awaitsTargets(each)))).values();
    const drafts = group.map((each) =>
      awaitsTargets(each) ? this.prepareAwaiting(each) : judged.next().value!,
    );
    markProvisional(drafts);
    const rows = await this.write.run(this.batch.accept(drafts));
    this.unfinished.push(
      rows.map((record, i) => {
        const { seed, previous, values } = group[i]!;
        const written = drafts[i]!.values;
        return { seed, previous, values, record: shareValues(record, written), written };
      }),
    );
    return rows;
  }

  private async judge(writes: readonly LinkedWrite[]): Promise<RowDraft[]> {
    const drafts = await this.write.run(this.batch.judge(writes));
    for (const [i, draft] of drafts.entries()) addUnknownReferences(draft, writes[i]!.problems);
    return drafts;
  }

  /** Where it can, a lookup holds its real value from the start, which spares its row an update. */
  private prepareAwaiting(linked: LinkedWrite): RowDraft {
    const { awaited, problems, previous } = linked;
    const placeholders: Row = {};
    for (const { field, hasRealId } of awaited) {
      if (hasRealId && !this.foreignKeyFields!.has(field)) continue;
      if (this.isNullable(field)) placeholders[field] = null;
      else if (previous) placeholders[field] = previous[field];
    }
    const unsettled = awaited.map(({ field }) => field);
    const draft = prepareProvisional(this.write, linked, unsettled, placeholders);
    addUnknownReferences(draft, problems);
    return draft;
  }

  private isNullable(field: string): boolean {
    return this.write.table.columns.get(field)!.facts.nullable;
  }
}

/** A row that is read back has its own copy of each text, and every provisional row is kept until the load ends. */
function shareValues(record: Row, written: Row): Row {
  const entries = Object.entries(record);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, value === written[name] ? written[name] : value]),
  );
}

function awaitsTargets({ awaited }: LinkedValues): boolean {
  return awaited.length > 0;
}

/** A reference that names nothing was judged as a stand-in, of which its author should not be told. */
function addUnknownReferences({ problems }: RowDraft, unknown: readonly Problem[]): void {
  if (unknown.length === 0) return;
  const others = problems
    .splice(0)
    .filter(({ field }) => unknown.every((problem) => problem.field !== field));
  problems.push(...unknown, ...others);
}

/** The lookups whose columns have a foreign key to their target's table. */
async function findForeignKeyFields({ core, unit, registered, table }: ObjectWrite): Promise<Set<string>> {
  const fields = new Set<string>();
  for (const { field, to } of registered.lookups) {
    const target = await unit.run(core.catalog.table(unit, to.compiled.object));
    const column = table.columns.get(field.name)!.facts.name;
    for (const key of await unit.run(unit.dialect.foreignKeysTo(target.name))) {
      const isFromTable = key.table.name.toLowerCase() === table.name.name.toLowerCase();
      if (isFromTable && key.columns.includes(column)) fields.add(field.name);
    }
  }
  return fields;
}
