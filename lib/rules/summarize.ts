// Works out the summaries of some records, from children that the caller finds: in a database, or in memory.
import { addTo } from '../schema/groups.js';
import type { Key, Row } from '../schema/row.js';
import type { CompiledObject } from './compile.js';
import type { RecordState } from './computed-field.js';
import type { Summary } from './summary.js';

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

export interface SummarySite<Need> {
  readonly now: Date;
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
  const results = keys.map((): Row => ({}));
  if (keys.length === 0) return results;
  const bySource = new Map<string, Summary[]>();
  for (const name of names) {
    const summary = compiled.summaries.get(name)!;
    addTo(bySource, `${summary.source!.object}.${summary.source!.lookup}`, summary);
  }
  for (const summaries of bySource.values()) {
    const children = yield* findChildStates(summaries, keys, site);
    for (const [i, key] of keys.entries()) {
      const own = children.get(String(key)) ?? [];
      for (const { name, source } of summaries) {
        const tally = source!.startTally();
        for (const child of own) tally.add(child, child.count);
        results[i]![name] = tally.read();
      }
    }
  }
  return results;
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
