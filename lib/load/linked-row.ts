import type { Link } from '../pipeline/registered-object.js';
import { showReference } from '../rules/natural-keys.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';

/** A row on its way to being written. */
export class LinkedRow {
  readonly problems: Problem[] = [];
  /** The new rows of its round that it points to. Where one has no id yet, `data` holds that row in place of it. */
  readonly targets: { readonly link: Link; readonly reference: unknown; readonly row: LinkedRow }[] = [];
  /** Its record's id, once that is known. */
  id: Key | undefined;

  constructor(
    /** Its place in the batch. */
    readonly index: number,
    public data: Row,
    /** The stored records that it matches. */
    readonly records: readonly Row[] = [],
  ) {}
}

export function targetIsRefused({
  link,
  reference,
}: Pick<LinkedRow['targets'][number], 'link' | 'reference'>): Problem {
  const field = link.field.name;
  const message = `${field} points to ${showReference(reference)}, whose row is refused.`;
  return { field, code: 'reference_not_found', message };
}
