// An import job, or a run that has no record, keeps a mark for each value of the scope in which it was made. A caller
// reaches it if it has all of the caller's own marks, so a wider scope takes in what was made in a narrower one.
import { createHash } from 'node:crypto';
import type { Dialect } from '../db/dialects/dialect.js';
import type { Row } from '../schema/row.js';
import { allOf, type Condition } from '../tables/select.js';

/**
 * What a run has in place of marks if it belongs to its record's scope. Only an engine with a scope stores this, and
 * such an engine unties a record's runs when it deletes the record. So the run is of the record that has the key now.
 * An older run lacks it, and may be of an earlier record with that key, which was another tenant's.
 */
export const OF_ITS_RECORD = 'record';

/** A hash, so that no collation can take one for another, and no mark can be a part of another. */
function toMark([name, value]: [string, unknown]): string {
  const text = JSON.stringify([name, value === null ? null : String(value)]);
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}

/** What `scope_marks` holds for the values of some scopes. */
export function toMarks(scopes: Iterable<Row>): string {
  const marks = new Set([...scopes].flatMap((values) => Object.entries(values).map(toMark)));
  return [...marks].sort().join(' ');
}

export function hasMarks(stored: string | null, wanted: string): boolean {
  return stored !== null && wanted.split(' ').every((mark) => stored.includes(mark));
}

/** `hasMarks` as a condition. */
export function havingMarks(dialect: Dialect, wanted: string): Condition {
  return allOf(wanted.split(' ').map((mark) => ({ sql: dialect.contains('scope_marks'), params: [mark] })));
}

export function eitherOf(conditions: readonly Condition[]): Condition {
  return {
    sql: conditions.map(({ sql }) => `(${sql})`).join(' or ') || '1 = 0',
    params: conditions.flatMap(({ params }) => params),
  };
}
