import type { CompiledObject } from '../rules/compile.js';
import { findFeeds } from './feeds.js';
import type { Feed, Link, ObjectExtension, RegisteredObject } from './registered-object.js';

type Unfinished = Omit<RegisteredObject, 'spansRecords'> & {
  lookups: Link[];
  referrers: Link[];
  feeds: Feed[];
  spansRecords: boolean;
};

/** The objects of one engine, with their extensions, and their lookups linked. */
export function registerObjects(
  objects: ReadonlyMap<string, CompiledObject>,
  declared: readonly ObjectExtension[],
): ReadonlyMap<string, RegisteredObject> {
  // Lookups may run in a circle, so every object is made before any is linked.
  const registered = new Map<string, Unfinished>();
  for (const [name, compiled] of objects) {
    const extensions = declared.filter(({ object }) => object === name).map(({ extension }) => extension);
    const spansRecords = compiled.readsOtherRecords || compiled.summaries.size > 0;
    registered.set(name, { name, compiled, lookups: [], referrers: [], feeds: [], spansRecords, extensions });
  }
  for (const from of registered.values()) {
    for (const field of from.compiled.fields.values()) {
      const to = registered.get(field.definition.reference ?? '');
      if (!to) continue;
      from.lookups.push({ from, field, to });
      to.referrers.push({ from, field, to });
    }
  }
  for (const feed of findFeeds(registered)) {
    const child = registered.get(feed.link.from.name)!;
    child.feeds.push(feed);
    child.spansRecords = true;
  }
  return registered;
}
