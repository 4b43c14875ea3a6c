// A batch is judged by its result. So while a call writes, it only notes which verdicts it has left open.
import type { UnitOfWork } from '../db/unit-of-work.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import type { Change, RowDraft } from './change.js';
import { ANYTHING, listChangedParents, type HeldLink } from './feeds.js';
import { isKey } from './held-records.js';
import { Overlay } from './overlay.js';
import { isWaiting } from './postponed.js';
import type { Link, RegisteredObject } from './registered-object.js';

/** The write that a parent's problems are laid to: the last one that bore on it. */
export interface Cause extends Pick<Change, 'event' | 'index'> {
  readonly registered: RegisteredObject;
  readonly key: Key;
}

/** A record whose summaries may have changed. */
export interface TouchedParent {
  readonly link: Link;
  readonly key: Key;
  readonly summaries: Set<string>;
  cause: Cause;
}

/** The verdicts that the writes of one unit of work have left open. */
export class OpenVerdicts {
  /** The children that have changed, as they were at first. */
  readonly before = new Overlay();
  readonly parents = new Map<RegisteredObject, Map<string, TouchedParent>>();
  /** Stored drafts with postponed rules, by their keys. */
  readonly waiting = new Map<RegisteredObject, Map<Key, RowDraft>>();
  private rowCount = 0;

  get isBatch(): boolean {
    return this.rowCount > 1;
  }

  noteChanges(registered: RegisteredObject, changes: readonly Change[]): void {
    const whole = listChangedParents(registered, ANYTHING);
    for (const { event, previous, record, index } of changes) {
      const links =
        event === 'update'
          ? listChangedParents(registered, (name) => !sameValue(previous![name], record[name]))
          : whole;
      if (links.length === 0) continue;
      const key = record[registered.compiled.key] as Key;
      if (this.before.get(registered, key) === undefined) this.before.set(registered, key, previous);
      const cause = { registered, key, event, index };
      this.touchParents(links, previous, cause);
      this.touchParents(links, record, cause);
    }
    this.rowCount += changes.length;
  }

  /** A record that is written twice is judged by where it started and where it ended. */
  noteWaiting(registered: RegisteredObject, key: Key, draft: RowDraft): void {
    const alike = this.waiting.getOrInsertComputed(registered, () => new Map());
    const earlier = alike.get(key);
    alike.set(key, earlier ? joinDrafts(earlier, draft) : draft);
  }

  /** Notes that some summaries of a row's parents may have changed. Gives the objects of which that is news. */
  touchParents(links: readonly HeldLink[], row: Row | null, cause: Cause): RegisteredObject[] {
    const news: RegisteredObject[] = [];
    for (const { link, summaries } of links) {
      const key = row?.[link.field.name];
      if (!isKey(key)) continue;
      const alike = this.parents.get(link.to) ?? new Map<string, TouchedParent>();
      const parent = alike.get(String(key)) ?? { link, key, summaries: new Set<string>(), cause };
      this.parents.set(link.to, alike.set(String(key), parent));
      if (summaries.some((name) => !parent.summaries.has(name))) news.push(link.to);
      for (const name of summaries) parent.summaries.add(name);
      parent.cause = cause;
    }
    return news;
  }
}

function joinDrafts(earlier: RowDraft, later: RowDraft): RowDraft {
  return {
    ...later,
    previous: earlier.previous,
    values: { ...earlier.values, ...later.values },
    related: { ...earlier.related, ...later.related },
    postponed: [...new Set([...earlier.postponed!, ...later.postponed!])],
  };
}

const byUnit = new WeakMap<UnitOfWork, OpenVerdicts>();

export function openVerdictsOf(unit: UnitOfWork): OpenVerdicts {
  if (!byUnit.has(unit)) byUnit.set(unit, new OpenVerdicts());
  return byUnit.get(unit)!;
}

/** Notes those of some stored drafts whose rules are still waiting. */
export function noteWaiting(
  { unit, registered }: { unit: UnitOfWork; registered: RegisteredObject },
  drafts: readonly RowDraft[],
  records: readonly Row[],
): void {
  for (const [i, draft] of drafts.entries()) {
    const key = records[i]![registered.compiled.key] as Key;
    if (isWaiting(draft)) openVerdictsOf(unit).noteWaiting(registered, key, draft);
  }
}

/** Gives a unit's open verdicts, if it has any, and leaves it with none. */
export function takeOpenVerdicts(unit: UnitOfWork): OpenVerdicts | undefined {
  const open = byUnit.get(unit);
  if (open) byUnit.delete(unit);
  return open;
}
