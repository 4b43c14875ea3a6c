// Works out the summaries of some records, from children that the caller finds.
import { addTo } from '../schema/groups.js';
import type { Key, Row } from '../schema/row.js';
import type { CompiledObject } from './compile.js';
import type { RecordState } from './computed-field.js';
import type { Summary } from './summary.js';
import type { Tally } from './tally.js';

/** The records of `object` whose `lookup` holds one of some keys. They need have only `fields`. */
export interface ChildrenWanted {
  readonly object: string;
  readonly lookup: string;
  readonly fields: readonly string[];
  readonly keys: readonly Key[];
  /** Whether each must come by itself, with its key. */
  readonly needsKeys: boolean;
}

/** One child, or several that are alike in the wanted fields. */
export interface Children {
  readonly row: Row;
  readonly count: number;
}

type ChildState = RecordState & Pick<Children, 'count'>;

/** By summary, and by the key of its record. */
export type Tallies = Map<Summary, Map<string, Tally<RecordState>>>;

export interface SummarySite<Need> {
  readonly now: Date;
  /** What has been worked out already. More is added to it. */
  readonly tallies: Tallies;
  findObject(name: string): CompiledObject;
  findChildren(wanted: ChildrenWanted): Generator<Need, readonly Children[], unknown>;
}

/** For each key, those summaries of its record. It asks once for each kind of child, however many keys there are. */
export function* summarize<Need>(
  compiled: CompiledObject,
  names: readonly string[],
  keys: readonly Key[],
  site: SummarySite<Need>,
): Generator<Need, Row[], unknown> {
  const wanted = names.map((name) => compiled.summaries.get(name)!);
  const talliesOf = (summary: Summary): Map<string, Tally<RecordState>> =>
    site.tallies.getOrInsertComputed(summary, () => new Map());

  for (const summaries of Map.groupBy(
    wanted,
    ({ source }) => `${source!.object}.${source!.lookup}`,
  ).values()) {
    const isMissing = (key: string): boolean => summaries.some((summary) => !talliesOf(summary).has(key));
    const missing = [...new Set(keys.map(String))].filter(isMissing);
    if (missing.length === 0) continue;
    const children = yield* findChildStates(summaries, missing, site);
    for (const key of missing) {
      for (const summary of summaries) {
        const tally = summary.source!.startTally();
        for (const child of children.get(key) ?? []) tally.add(child, child.count);
        talliesOf(summary).set(key, tally);
      }
    }
  }
  return keys.map((key) => {
    const values: Row = {};
    for (const summary of wanted) values[summary.name] = talliesOf(summary).get(String(key))!.read();
    return values;
  });
}

/** The children that some summaries share, by their parents' keys, each with what is needed of its own summaries. */
function* findChildStates<Need>(
  summaries: readonly Summary[],
  keys: readonly Key[],
  site: SummarySite<Need>,
): Generator<Need, Map<string, ChildState[]>, unknown> {
  const sources = summaries.map(({ source }) => source!);
  const { object, lookup } = sources[0]!;
  const fields = [...new Set(sources.flatMap(({ reads }) => reads))];
  const nested = [...new Set(sources.flatMap((source) => source.summaries))];
  const needsKeys = nested.length > 0;
  const found = yield* site.findChildren({ object, lookup, fields, keys, needsKeys });

  const child = site.findObject(object);
  const childKeys = needsKeys ? found.map(({ row }) => row[child.key] as Key) : [];
  const values = yield* summarize(child, nested, childKeys, site);

  const byParent = new Map<string, ChildState[]>();
  for (const [i, { row, count }] of found.entries()) {
    addTo(byParent, String(row[lookup]), { previous: row, count, summaries: values[i], now: site.now });
  }
  return byParent;
}
