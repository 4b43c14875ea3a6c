// The errors for writes that the database has passed over in silence.
import { DatabaseError } from '../db/failures.js';
import { WritegateError } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import type { Table } from '../tables/table.js';
import type { RowDraft } from './change.js';

export function keptAsItIs(object: string, id: unknown, what: 'changed' | 'deleted'): WritegateError {
  const message = `${object} ${show(id)} was not ${what}, since a trigger, a policy or a conflict clause of its table keeps it as it is.`;
  return new WritegateError('PERMISSION_DENIED', message, { object, id });
}

/** `record` is the row that has the draft's key, or else the draft's own values. */
export function explainVeto(
  { object, key, facts }: Table,
  { previous, values }: RowDraft,
  record: Row,
): WritegateError {
  if (previous) return keptAsItIs(object.name, previous[key.name], 'changed');
  const isKeyTaken = record !== values;
  if (isKeyTaken || facts.onConflict === 'ignore') {
    const columns = isKeyTaken ? [key.facts.name] : undefined;
    return new DatabaseError({ code: 'UNIQUE_VIOLATION', columns }, 'The row conflicts with another.');
  }
  const message = `The new ${object.name} was not stored, since a trigger of its table passed over it.`;
  return new WritegateError('PERMISSION_DENIED', message, { object: object.name });
}
