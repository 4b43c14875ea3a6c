// Judges writes that are only asked about, of many records, with as many statements as one record would take.
import type { Key, Row } from '../schema/row.js';
import type { Intent, RowDraft } from './change.js';
import { findLink, listHeldLinks, type MayChange } from './feeds.js';
import { findTargets, HeldRecords, isKey } from './held-records.js';
import type { ObjectRead } from './object-read.js';
import { Overlay } from './overlay.js';
import type { RegisteredObject } from './registered-object.js';
import type { Stage } from './stage.js';
import { SummaryReader } from './summaries.js';

/** The verdict on each of some updates of `field`, as if it were the only one. Its parents' too, if `asksParents`. */
export function* foreseeMany(
  read: ObjectRead,
  field: string,
  intents: readonly Intent[],
  asksParents = true,
): Stage<RowDraft[]> {
  if (!read.registered.spansRecords) return yield* read.judge(intents);
  const held = new HeldRecords(new Map());
  const rows = intents.map(({ previous }) => previous!);
  const written = [field, ...read.registered.extensions.flatMap(({ maintains = [] }) => maintains)];
  // A move also stamps the audit fields.
  const mayChange: MayChange = (name) =>
    written.includes(name) || read.compiled.fields.get(name)?.audit === true;
  yield* new ReadAhead(read, held).read(read.registered, rows, mayChange);
  if (asksParents) return yield* read.foresee(intents, held);
  const drafts: RowDraft[] = [];
  for (const intent of intents) drafts.push(...(yield* read.judge([intent], { held })));
  return drafts;
}

/** Reads for all the rows at once what each verdict will ask for. One that it misses is only read later. */
class ReadAhead {
  private readonly summaries: SummaryReader;
  private readonly seen = new Set<Row>();

  constructor(
    call: ObjectRead,
    private readonly held: HeldRecords,
  ) {
    this.summaries = new SummaryReader(call, false, held.children);
  }

  *read(
    registered: RegisteredObject,
    given: readonly Row[],
    mayChange: MayChange,
    isParent = false,
  ): Stage<void> {
    const rows = [...new Set(given).difference(this.seen)];
    if (rows.length === 0) return;
    for (const row of rows) this.seen.add(row);
    const { summaries, related } = registered.compiled.needs.update;
    const targets = findTargets(listHeldLinks(registered, 'update', mayChange), rows);
    yield* this.held.hold(targets);
    yield* this.readSummaries(registered, summaries, rows, isParent);
    for (const need of related) {
      const { to } = findLink(registered, need.lookup);
      const keys = rows.map((row) => row[need.lookup]).filter(isKey);
      yield* this.readSummaries(to, need.summaries, this.findHeld(to, keys), true);
    }
    for (const { link, keys, summaries: changed } of targets) {
      if (changed.length > 0)
        yield* this.read(link.to, this.findHeld(link.to, keys), (name) => changed.includes(name), true);
    }
  }

  private findHeld(registered: RegisteredObject, keys: readonly Key[]): Row[] {
    return keys.map((key) => this.held.get(registered, key)).filter((row) => row !== null);
  }

  private *readSummaries(
    registered: RegisteredObject,
    names: readonly string[],
    rows: readonly Row[],
    isOverlaid: boolean,
  ): Stage<void> {
    if (names.length === 0) return;
    const keys = rows.map((row) => row[registered.compiled.key] as Key);
    yield* this.summaries.read(registered, names, keys);
    // Through an overlay, children are read one by one, and not in groups of those that are alike.
    if (isOverlaid) yield* this.summaries.read(registered, names, keys, new Overlay());
  }
}
