import type { RecordState } from '../rules/computed-field.js';
import type { Lookup } from '../rules/natural-keys.js';
import type { PlannedRecord } from '../rules/seed-dataset.js';
import type { SummarySource } from '../rules/summary.js';
import type { Tally } from '../rules/tally.js';
import { addTo } from '../schema/groups.js';
import type { Row } from '../schema/row.js';
import type { SeedRows } from './seed-rows.js';

/** A summary of one record, and how many of its children have gone into it. */
interface Progress {
  readonly tally: Tally<RecordState>;
  counted: number;
  /** Set once a child has been met whose values are refused. */
  isUnknown: boolean;
}

interface Parent {
  /** By their object and their lookup. */
  readonly children: Map<string, PlannedRecord[]>;
  readonly progress: Map<SummarySource, Progress>;
}

/**
 * The summaries of seed records, over the children that have been added so far. Each goes on from where it was last
 * read, so a parent that is read once for each of its children still counts each child once.
 */
export class SeedSummaries {
  private readonly parents = new Map<PlannedRecord, Parent>();

  constructor(private readonly rows: SeedRows) {}

  add(child: PlannedRecord): void {
    for (const [lookup, record] of this.listParents(child)) {
      addTo(this.findParent(record).children, `${child.dataset.compiled.object.name}.${lookup.field}`, child);
      this.forgetSummariesOver(record);
    }
  }

  /** Some summaries of a record, or undefined if any rests on a child whose values are refused. */
  read(record: PlannedRecord, names: readonly string[]): Row | undefined {
    const values: Row = {};
    for (const name of names) {
      const progress = this.catchUp(
        this.findParent(record),
        record.dataset.compiled.summaries.get(name)!.source!,
      );
      if (progress.isUnknown) return undefined;
      values[name] = progress.tally.read();
    }
    return values;
  }

  private catchUp(parent: Parent, source: SummarySource): Progress {
    const progress = parent.progress.get(source) ?? {
      tally: source.startTally(),
      counted: 0,
      isUnknown: false,
    };
    parent.progress.set(source, progress);
    const children = parent.children.get(`${source.object}.${source.lookup}`) ?? [];
    for (const child of children.slice(progress.counted)) {
      const previous = this.rows.find(child);
      const summaries = this.read(child, source.summaries);
      if (previous && summaries) progress.tally.add({ previous, summaries, now: this.rows.now });
      else progress.isUnknown = true;
    }
    progress.counted = children.length;
    return progress;
  }

  /** A record's summaries have changed, so those that have counted them must start again, and so on upwards. */
  private forgetSummariesOver(changed: PlannedRecord): void {
    const { name } = changed.dataset.compiled.object;
    for (const [, record] of this.listParents(changed)) {
      const { progress } = this.findParent(record);
      const stale = [...progress.keys()].filter(
        ({ object, summaries }) => object === name && summaries.length > 0,
      );
      for (const source of stale) progress.delete(source);
      if (stale.length > 0) this.forgetSummariesOver(record);
    }
  }

  /** The seed records that a record points to, of objects that have summaries. */
  private *listParents(child: PlannedRecord): Generator<[Lookup, PlannedRecord]> {
    for (const lookup of child.dataset.lookups) {
      if (lookup.isMultiple || lookup.target.summaries.size === 0) continue;
      const record = this.rows.findTarget(child, lookup);
      if (record) yield [lookup, record];
    }
  }

  private findParent(record: PlannedRecord): Parent {
    const parent = this.parents.get(record) ?? { children: new Map(), progress: new Map() };
    this.parents.set(record, parent);
    return parent;
  }
}
