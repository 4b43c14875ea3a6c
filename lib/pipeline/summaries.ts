import { listEmptySummaries } from '../rules/given-records.js';
import type { SummarySource } from '../rules/summary.js';
import { summarize, type Children, type ChildrenWanted, type Tallies } from '../rules/summarize.js';
import type { Key, Row } from '../schema/row.js';
import { cannotJudge } from '../tables/cannot-judge.js';
import {
  lockChildren,
  pointsToAny,
  readChildren,
  readCurrentChildren,
  type ChildrenQuery,
} from '../tables/children.js';
import { inPages } from '../tables/chunks.js';
import type { Table } from '../tables/table.js';
import { findLink } from './feeds.js';
import { findRows, type KnownChildren } from './held-records.js';
import type { ObjectCall } from './object-call.js';
import type { Overlay } from './overlay.js';
import type { Link, RegisteredObject } from './registered-object.js';
import { loadTable, type Stage } from './stage.js';

/** One row before and after its write. Null is a row that is not there. */
export interface RowTurn {
  readonly key: Key;
  readonly before: Row | null;
  readonly after: Row | null;
}

/**
 * Works out summaries from the children's tables. A parent's children are read once, so it is good only until
 * something is written. It takes no account of scopes: a record's total is the same for everyone.
 */
export class SummaryReader {
  /** For each overlay, and for none. Once an overlay has been read through, it may change only by `replace`. */
  private readonly tallies = new Map<Overlay | undefined, Tallies>();

  constructor(
    private readonly call: ObjectCall,
    /** Whether a write's verdict will rest on them, so that no snapshot will do. Their records must be locked. */
    private readonly mustBeCurrent = call.isWrite,
    private readonly known: KnownChildren = new Map(),
  ) {}

  /** For each key, those summaries of its record. */
  read(
    parent: RegisteredObject,
    names: readonly string[],
    keys: readonly Key[],
    overlay?: Overlay,
  ): Stage<Row[]> {
    const { call } = this;
    return summarize(parent.compiled, names, keys, {
      now: call.hookContext.now,
      tallies: this.tallies.getOrInsertComputed(overlay, () => new Map()),
      findObject: (name) => call.findObject(name).compiled,
      findChildren: (wanted) => this.findChildren(wanted, overlay),
    });
  }

  /** Changes one row of an overlay, and moves the summaries on by that row alone, so that a batch takes linear time. */
  *replace(overlay: Overlay, child: RegisteredObject, { key, before, after }: RowTurn): Stage<void> {
    overlay.set(child, key, after);
    const { now } = this.call.hookContext;
    const kept = [...(this.tallies.get(overlay) ?? [])];
    for (const [{ source }, byParent] of kept) if (this.countsFurtherDown(source!, child)) byParent.clear();
    for (const [{ source }, byParent] of kept) {
      const { object, lookup, summaries: nested } = source!;
      if (object !== child.name || this.countsFurtherDown(source!, child)) continue;
      const left = before && byParent.get(String(before[lookup]));
      const joined = after && byParent.get(String(after[lookup]));
      if (!left && !joined) continue;
      const [summaries] = yield* this.read(child, nested, [key], overlay);
      left?.add({ previous: before, summaries, now }, -1);
      joined?.add({ previous: after, summaries, now });
    }
  }

  /**
   * As `read`, for records that are about to be inserted. No other write can be giving those children, so it is enough
   * that a plain read finds none. A locking one would hold the gap on MySQL into which other new records' children go.
   */
  *readOfNew(parent: RegisteredObject, names: readonly string[], keys: readonly Key[]): Stage<Row[]> {
    const plain = new SummaryReader(this.call, false);
    const seen = yield* plain.read(parent, names, keys);
    if (!plain.hasFoundChildren) return seen;

    // A key that is taken will be refused. Its children are another record's, and perhaps another tenant's.
    const holders = yield* findRows(yield* loadTable(parent.compiled.object), keys.map(String), 'none');
    const found = this.mustBeCurrent ? yield* this.read(parent, names, keys) : seen;
    return found.map((summaries, i) =>
      holders[i] ? listEmptySummaries(parent.compiled.summaries, names) : summaries,
    );
  }

  /** Whether an object's records count towards a summary by way of its children's own summaries. */
  private countsFurtherDown({ object, summaries }: SummarySource, registered: RegisteredObject): boolean {
    return summaries.some((name) => {
      const source = this.call.findObject(object).compiled.summaries.get(name)!.source!;
      return source.object === registered.name || this.countsFurtherDown(source, registered);
    });
  }

  private get hasFoundChildren(): boolean {
    return [...this.known.values()].some((byParent) =>
      [...byParent.values()].some((rows) => rows.length > 0),
    );
  }

  private *findChildren(wanted: ChildrenWanted, overlay: Overlay | undefined): Stage<readonly Children[]> {
    const { object, lookup, keys } = wanted;
    const child = this.call.findObject(object);
    const fields = wanted.needsKeys || overlay ? [child.compiled.key, ...wanted.fields] : wanted.fields;
    const kind = `${object} ${lookup} ${fields.join()}`;
    const known = this.known.get(kind) ?? new Map<string, Children[]>();
    this.known.set(kind, known);

    const parents = [...new Set(keys.map(String))];
    for (const page of inPages(parents.filter((key) => !known.has(key)))) {
      for (const key of page) known.set(key, []);
      const found = yield* this.fetch(child, lookup, fields, page);
      const asked = new Set(page);
      const isExact = ({ row }: Children): boolean => asked.has(String(row[lookup]));
      const strays = found.filter((each) => !isExact(each));
      if (strays.length > 0) yield* respell(findLink(child, lookup), strays);
      for (const each of found.filter(isExact)) known.get(String(each.row[lookup]))!.push(each);
    }
    return parents.flatMap(
      (key) => overlay?.listChildren(child, lookup, key, known.get(key)!) ?? known.get(key)!,
    );
  }

  private *fetch(
    child: RegisteredObject,
    lookup: string,
    fields: readonly string[],
    keys: readonly Key[],
  ): Stage<Children[]> {
    const table = yield* loadTable(child.compiled.object);
    const where = pointsToAny(table, lookup, keys);
    if (!where) return [];
    const query: ChildrenQuery = { table, lookup, where, fields, keep: keys.length === 1 };
    if (!this.mustBeCurrent) return yield* readChildren(query);
    return (yield* readCurrentChildren(query)) ?? (yield* readPastSnapshot(query));
  }
}

/** Outside SQL may have spelt a parent's key in another way that its collation allows. This puts in the parent's own. */
function* respell({ field, to }: Link, children: readonly Children[]): Stage<void> {
  const spellings = children.map(({ row }) => String(row[field.name]));
  const parents = yield* findRows(yield* loadTable(to.compiled.object), spellings, 'none');
  for (const [i, parent] of parents.entries()) {
    if (parent) children[i]!.row[field.name] = parent[to.compiled.key];
  }
}

/**
 * Locking the parent does not make a snapshot newer. So the write fails to serialize if the children are no longer as
 * the snapshot has them: a lock shows those that have changed or gone, and another connection those that have come.
 */
function* readPastSnapshot(query: ChildrenQuery): Stage<Children[]> {
  const { table, where, fields } = query;
  const rows = yield* lockChildren({ ...query, fields: [table.key.name, ...fields] });
  const seen = new Set(rows.map(({ row }) => row[table.key.name]));
  yield {
    unseen: {
      table,
      where,
      fields: [],
      isUnseen: (row) => !seen.has(row[table.key.name]),
      refuse: () => hidden(table),
    },
  };
  return rows;
}

function hidden({ object }: Table): Error {
  const reason =
    'row-level security hides from other connections which of them a summary must count. Use READ COMMITTED.';
  return cannotJudge(object.name, reason);
}
