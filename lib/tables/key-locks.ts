// How a lookup keeps its target from being deleted, and how a delete keeps new lookups off its rows.
import { execute, type Steps } from '../db/steps.js';
import type { Key, Row } from '../schema/row.js';
import { inPages } from './chunks.js';
import { among, findMatches, findWhere, type Condition } from './select.js';
import type { Table } from './table.js';

/** Gives the row of each key, with just its key in it, and keeps it from being deleted until the transaction ends. */
export function* holdTargets(
  table: Table,
  keys: readonly Key[],
  also?: Condition,
): Steps<(Row | undefined)[]> {
  const { keyLocks } = table.dialect;
  if (!keyLocks || !table.facts.mayRefuseLocks) return yield* findKeys(table, keys, 'share', also);

  const { rows } = yield* execute({ sql: keyLocks.mayLockRows, params: [table.sql] });
  const locked = rows[0]![0] === true ? yield* findKeys(table, keys, 'share', also) : [];
  // A policy for updates hides from a locking read the rows that it does not cover.
  const rest = keys.filter((_, i) => !locked[i]);
  const seen = (yield* findKeys(table, rest, 'none', also)).flatMap((row) =>
    row ? String(row[table.key.name]) : [],
  );
  if (seen.length === 0) return keys.map((_, i) => locked[i]);

  // Waiting before the announcement too keeps a delete that is under way from waiting for it in turn.
  for (const sql of [keyLocks.waitFor('delete'), keyLocks.announce('lookup'), keyLocks.waitFor('delete')]) {
    yield { sql, params: [table.sql, seen] };
  }
  // A delete may have committed while the lock was waited for.
  const held = yield* findKeys(table, rest, 'none', also);
  let next = 0;
  return keys.map((_, i) => locked[i] ?? held[next++]);
}

/** Waits for the transactions that have come to point to these rows, and keeps others from doing so. */
export function* excludeNewReferrers(table: Table, keys: readonly Key[]): Steps<void> {
  const { locks, keyLocks } = table.dialect;
  if (keyLocks && table.facts.mayRefuseLocks) {
    for (const sql of [keyLocks.announce('delete'), keyLocks.waitFor('lookup')]) {
      yield { sql, params: [table.sql, keys.map(String)] };
    }
  }
  if (locks.delete === locks.update) return;
  const reader = table.reader([table.key.name]);
  for (const page of inPages(keys)) {
    yield* findWhere(table, among(table, table.key, page), {
      lock: 'delete',
      reader,
      keep: page.length === 1,
    });
  }
}

function* findKeys(
  table: Table,
  keys: readonly Key[],
  lock: 'share' | 'none',
  also?: Condition,
): Steps<(Row | undefined)[]> {
  const { name } = table.key;
  const found = yield* findMatches(
    table,
    [name],
    keys.map((key) => [key]),
    { lock, also, reader: table.reader([name]) },
  );
  return found.map(([row]) => row);
}
