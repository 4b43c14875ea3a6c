// A write reaches other rows than those that it names. None of them may be another tenant's.
import { eventOf } from '../rules/draft.js';
import { WritegateError } from '../schema/errors.js';
import { sameValue, type Row } from '../schema/row.js';
import type { WriteEvent } from '../schema/rule.js';
import { restartUnlessLocked } from '../tables/row-write.js';
import type { RowsAfter } from './cascades.js';
import { hasChanged, type RowDraft } from './change.js';
import { ANYTHING, listHeldLinks, type HeldLink, type MayChange } from './feeds.js';
import { findRows, findTargets } from './held-records.js';
import type { ObjectCall } from './object-call.js';
import { findChanges } from './other-records.js';
import type { RegisteredObject } from './registered-object.js';
import type { RowScope } from './row-scope.js';
import { loadTable, type Stage } from './stage.js';

/** Throws if any of some whole rows lacks the scope's stamps. The error tells nothing of the row, not even its object. */
export function assertOwn(scope: RowScope | undefined, rows: readonly Row[]): void {
  if (!scope || rows.every((row) => scope.owns(row))) return;
  throw new WritegateError('PERMISSION_DENIED', "This write bears on a record outside its actor's scope.");
}

/** Throws if a foreign key has changed or deleted another tenant's rows, or changed rows that bear on one. */
export function* assertOwnOutcome(call: ObjectCall, { deleted, kept }: RowsAfter): Stage<void> {
  if (!call.hasScopes) return;
  const updates = kept.filter(hasChanged);
  const rows = updates.map(({ previous }) => previous);
  assertOwn(call.scope, [...deleted, ...rows]);
  const changes: MayChange = (name) =>
    updates.some(({ previous, record }) => !sameValue(previous[name], record[name]));
  yield* checkTargets(call, listLinks(call.registered, 'update', changes), rows);
}

/** Throws if the drafts' rules read another tenant's record, or the drafts may change a summary of one. */
export function* assertOwnTargets(call: ObjectCall, drafts: readonly RowDraft[]): Stage<void> {
  const links = listLinks(call.registered, eventOf(drafts[0]!), findChanges(drafts));
  if (links.length === 0) return;
  restartUnlessLocked(drafts);
  // A draft that points a lookup at another tenant's record has been told that it does not exist, and must learn no more.
  const isEnforced = call.compiled.object.enforce !== 'report';
  const rows = drafts.flatMap(({ previous, values, problems }) =>
    isEnforced && problems.length > 0 ? [previous] : [previous, values],
  );
  yield* checkTargets(call, links, rows);
}

/** The same, for rows that are to be deleted. */
export function assertOwnTargetsOfDeletes(call: ObjectCall, rows: readonly Row[]): Stage<void> {
  return checkTargets(call, listLinks(call.registered, 'delete', ANYTHING), rows);
}

function listLinks(registered: RegisteredObject, event: WriteEvent, mayChange: MayChange): HeldLink[] {
  const read = listHeldLinks(registered, event, () => false);
  return [...read, ...listSummarizing(registered, mayChange)];
}

/** The lookups whose targets' summaries may change with a record. Unlike `listChangedParents`, it counts those that are only shown. */
function listSummarizing({ name, lookups }: RegisteredObject, mayChange: MayChange): HeldLink[] {
  return lookups.flatMap((link) => {
    const changed = [...link.to.compiled.summaries.values()].filter(
      ({ source }) =>
        source?.object === name &&
        source.lookup === link.field.name &&
        (source.reads.some(mayChange) || source.summaries.some(mayChange)),
    );
    return changed.length > 0 ? [{ link, summaries: changed.map((summary) => summary.name) }] : [];
  });
}

/** A changed summary goes on to the target's own parents, and to its rules. Summaries have no cycles, so this ends. */
function* checkTargets(
  call: ObjectCall,
  links: readonly HeldLink[],
  rows: readonly (Row | null)[],
): Stage<void> {
  for (const { link, summaries, keys } of findTargets(links, rows)) {
    if (keys.length === 0) continue;
    const { to } = link;
    const changes: MayChange = (name) => summaries.includes(name);
    const isJudged = to.compiled.needs.update.summaries.some(changes);
    const above = isJudged ? listLinks(to, 'update', changes) : listSummarizing(to, changes);
    const table = yield* loadTable(to.compiled.object);
    const scope = call.scopeOf(to, table);
    if (!scope?.isForeign && above.length === 0) continue;
    const found = yield* findRows(table, [...new Set(keys.map(String))], 'none');
    const targets = found.filter((row) => row !== null);
    assertOwn(scope, targets);
    yield* checkTargets(call, above, targets);
  }
}
