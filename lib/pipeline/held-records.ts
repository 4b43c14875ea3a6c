// Locks the other records that a write reads or bears on, so that they stay as they were read until it commits.
// Parents are locked before their children, and the records of one object in the order of their keys. Writers that
// all keep to that order cannot deadlock.
import type { Lock } from '../db/steps.js';
import { isStorableText } from '../rules/json-value.js';
import type { Children } from '../rules/summarize.js';
import { addTo } from '../schema/groups.js';
import type { Key, Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { cannotJudge } from '../tables/cannot-judge.js';
import { inPages } from '../tables/chunks.js';
import { findMatches } from '../tables/select.js';
import type { Table } from '../tables/table.js';
import { listChangedParents, listHeldLinks, type HeldLink } from './feeds.js';
import type { Link, RegisteredObject } from './registered-object.js';
import { loadTable, type Stage } from './stage.js';

/** Some targets of one lookup. */
export interface Targets extends HeldLink {
  readonly keys: readonly Key[];
}

interface Held {
  /** Null if there is no such record. */
  readonly row: Row | null;
  readonly lock: Lock;
}

/**
 * Those who write a parent's children take turns: two that shared its lock would deadlock as soon as each went on to
 * update it. Any other target, such as a product, may be read by many writes at once.
 */
function lockFor({ from, to }: Link): Lock {
  const isParent = (link: Link): boolean =>
    link.field.definition.type === 'master_detail' || from.feeds.some((feed) => feed.link === link);
  return from.lookups.some((link) => link.to === to && isParent(link)) ? 'update' : 'read';
}

/** By the kind of child and the fields that were read, each parent's stored children. */
export type KnownChildren = Map<string, Map<string, Children[]>>;

/** The records that one verdict has locked. They are good only until something else is written. */
export class HeldRecords {
  private readonly byObject = new Map<RegisteredObject, Map<string, Held>>();

  /** Where nothing is written between the verdicts that share these records, they can share `children` too. */
  constructor(readonly children?: KnownChildren) {}

  /** A record that has been asked for by this spelling of its key, or null if there is none. */
  get(registered: RegisteredObject, key: Key): Row | null {
    return this.byObject.get(registered)?.get(String(key))?.row ?? null;
  }

  /** Locks and reads those of the targets that are not held yet. */
  *hold(wanted: readonly Targets[]): Stage<void> {
    const byTarget = new Map<RegisteredObject, Targets[]>();
    for (const targets of wanted) addTo(byTarget, targets.link.to, targets);
    const inOrder = [...byTarget].sort(([a], [b]) => (a.name < b.name ? -1 : 1));
    for (const [registered, alike] of inOrder) yield* this.holdAlike(registered, alike);
  }

  private *holdAlike(registered: RegisteredObject, alike: readonly Targets[]): Stage<void> {
    const held = this.byObject.get(registered) ?? new Map<string, Held>();
    this.byObject.set(registered, held);
    const lock = alike.some(({ link }) => lockFor(link) === 'update') ? 'update' : 'read';
    const isHeld = (key: string): boolean => held.get(key)?.lock === 'update' || held.get(key)?.lock === lock;
    const keys = [...new Set(alike.flatMap((targets) => targets.keys.map(String)))].filter(
      (key) => !isHeld(key),
    );
    if (keys.length === 0) return;

    const table = yield* loadTable(registered.compiled.object);
    yield* this.holdAbove(
      registered,
      table,
      keys,
      alike.flatMap(({ summaries }) => summaries),
    );
    const rows = yield* findRows(table, keys, lock);
    if (table.facts.mayRefuseLocks)
      yield* assertNoneWithheld(
        table,
        keys.filter((_, i) => !rows[i]),
      );
    for (const [i, row] of rows.entries()) {
      held.set(keys[i]!, { row, lock });
      if (row) held.set(String(row[table.key.name]), { row, lock });
    }
  }

  /** A change to these summaries may go on to change those of the records' own parents, which come first. */
  private *holdAbove(
    registered: RegisteredObject,
    table: Table,
    keys: readonly string[],
    summaries: readonly string[],
  ): Stage<void> {
    if (table.dialect.hasSingleWriter) return;
    const changes = (name: string): boolean => summaries.includes(name);
    const isJudged = registered.compiled.needs.update.summaries.some(changes);
    const links = isJudged
      ? listHeldLinks(registered, 'update', changes)
      : listChangedParents(registered, changes);
    if (links.length === 0) return;
    const rows = yield* findRows(table, keys, 'none');
    yield* this.hold(findTargets(links, rows));
  }
}

/** The targets that some rows, or the values of some writes, point to. */
export function findTargets(links: readonly HeldLink[], rows: readonly (Row | null)[]): Targets[] {
  return links.map(({ link, summaries }) => ({
    link,
    summaries,
    keys: rows.map((row) => row?.[link.field.name]).filter(isKey),
  }));
}

export const isKey = (value: unknown): value is Key => typeof value === 'string' || typeof value === 'number';

export function* findRows(table: Table, keys: readonly string[], lock: Lock): Stage<(Row | null)[]> {
  const possible = keys.flatMap((given) => {
    const key = isStorableText(given) ? table.toKey(given) : undefined;
    return key === undefined ? [] : [{ given, key }];
  });
  const found = new Map<string, Row | undefined>();
  for (const page of inPages(possible.sort((a, b) => (a.key < b.key ? -1 : 1)))) {
    const matches = yield* findMatches(
      table,
      [table.key.name],
      page.map(({ key }) => [key]),
      { lock },
    );
    for (const [i, [row]] of matches.entries()) found.set(page[i]!.given, row);
  }
  return keys.map((key) => found.get(key) ?? null);
}

/** A policy for updates hides from a locking read the rows that it does not cover, and those must not pass for missing. */
function* assertNoneWithheld(table: Table, missing: readonly string[]): Stage<void> {
  const withheld = (yield* findRows(table, missing, 'none')).find((row) => row !== null);
  if (!withheld) return;
  const reason = `a verdict rests on ${show(withheld[table.key.name])}, and a policy keeps this role from locking it. Let the role's policy for updates cover that row.`;
  throw cannotJudge(table.object.name, reason);
}
