// Which writes bear on another record's verdicts. A summary that some verdict reads is "held": whoever changes it
// must first lock the record that it belongs to. A summary that is only shown costs its children's writes nothing.
import type { Summary } from '../rules/summary.js';
import { addTo } from '../schema/groups.js';
import type { WriteEvent } from '../schema/rule.js';
import type { Feed, Link, RegisteredObject } from './registered-object.js';

/** A lookup whose target a write must lock, and the summaries of that target which the write may change. */
export interface HeldLink {
  readonly link: Link;
  readonly summaries: readonly string[];
}

/** For each lookup through which it has any, the held summaries that an object's records count towards. */
export function findFeeds(objects: ReadonlyMap<string, RegisteredObject>): Feed[] {
  const held = new Set<Summary>();
  const hold = (owner: RegisteredObject, names: Iterable<string>): void => {
    for (const name of names) held.add(owner.compiled.summaries.get(name)!);
  };
  for (const registered of objects.values()) {
    const { compiled, extensions } = registered;
    // Nothing tells which fields a lifecycle's guard or an effect will read.
    if (extensions.length > 0) hold(registered, compiled.summaries.keys());
    for (const { summaries, related } of Object.values(compiled.needs)) {
      hold(registered, summaries);
      for (const need of related) hold(findLink(registered, need.lookup).to, need.summaries);
    }
  }

  const feeds = new Map<Link, Summary[]>();
  // A loop over a Set also visits what is added meanwhile.
  for (const summary of held) {
    const { object, lookup, summaries } = summary.source!;
    const child = objects.get(object)!;
    hold(child, summaries);
    addTo(feeds, findLink(child, lookup), summary);
  }
  return [...feeds].map(([link, summaries]) => ({ link, summaries }));
}

export function findLink({ lookups }: RegisteredObject, name: string): Link {
  return lookups.find(({ field }) => field.name === name)!;
}

/** Tells whether a write may change one of a record's fields or summaries. */
export type MayChange = (name: string) => boolean;

export const ANYTHING: MayChange = () => true;

/** The parents whose held summaries may change with a record. */
export function listChangedParents({ feeds }: RegisteredObject, mayChange: MayChange): HeldLink[] {
  return feeds.flatMap(({ link, summaries }) => {
    const changed = summaries.filter(
      ({ source }) => source!.reads.some(mayChange) || source!.summaries.some(mayChange),
    );
    return changed.length > 0 ? [{ link, summaries: changed.map(({ name }) => name) }] : [];
  });
}

/** The lookups whose targets a write locks: those that its rules read, and those whose summaries it may change. */
export function listHeldLinks(
  registered: RegisteredObject,
  event: WriteEvent,
  mayChange: MayChange,
): HeldLink[] {
  const read = registered.compiled.needs[event].related.map(({ lookup }) => ({
    link: findLink(registered, lookup),
    summaries: [],
  }));
  return [...read, ...listChangedParents(registered, mayChange)];
}
