// Puts to `authorize` each record that a delete would take along. Only the delete itself can tell which those are,
// and no transaction may be open while `authorize` runs. So the delete is rolled back, and made again once they are approved.
import type { DeletedRecord } from '../pipeline/write-context.js';
import { WritegateError } from '../schema/errors.js';
import { sameValue, type Row } from '../schema/row.js';
import { denied, type Call } from './call.js';
import { heldPart } from './seen.js';

/** Each attempt deletes all the rows, so fewer are made than for one record. */
const MOST_ATTEMPTS = 10;

/** Carries the records that have yet to be asked about out of the transaction. */
class Unapproved extends Error {
  constructor(readonly records: readonly DeletedRecord[]) {
    super();
  }
}

/** The records that one request may delete, as they were when `authorize` said so. */
export class CascadeApprovals {
  private readonly approved = new Map<string, Row>();

  constructor(private readonly call: Call) {}

  /** For the delete's `onCascade`. */
  readonly assertApproved = (records: readonly DeletedRecord[]): void => {
    const unapproved = records.filter((each) => {
      const { key, held } = this.describe(each);
      return !sameValue(this.approved.get(key), held);
    });
    if (unapproved.length > 0) throw new Unapproved(unapproved);
  };

  /** Tries a delete until all that goes with it has been approved. */
  async run(remove: () => Promise<Row>): Promise<Row> {
    for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
      try {
        return await remove();
      } catch (error) {
        if (!(error instanceof Unapproved)) throw error;
        for (const each of error.records) await this.approve(each);
      }
    }
    throw new WritegateError('CONFLICT', 'The records that would go with this one keep changing. Try again.');
  }

  private async approve(deleted: DeletedRecord): Promise<void> {
    const { object } = this.call.compiled(deleted.object);
    if (!(await this.call.can('write', { object, record: deleted.record, operation: 'delete' }))) {
      throw denied(`You may not delete all of the ${object.name} records that would go with this one.`);
    }
    const { key, held } = this.describe(deleted);
    this.approved.set(key, held);
  }

  private describe({ object, record }: DeletedRecord): { key: string; held: Row } {
    const compiled = this.call.compiled(object);
    return { key: JSON.stringify([object, record[compiled.key]]), held: heldPart(compiled, record) };
  }
}
