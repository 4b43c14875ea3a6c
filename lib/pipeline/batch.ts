import type { Row } from '../schema/row.js';
import type { Intent, RowDraft } from './change.js';
import type { ObjectWrite, StoreOptions } from './object-write.js';
import type { PendingKeys } from './pending-keys.js';
import { Refusals } from './refusals.js';
import type { Stage } from './stage.js';

/** Many rows, written a page at a time, all or nothing. Once a row is refused, the rest are judged but not stored. */
export class Batch {
  private readonly refusals: Refusals;

  constructor(
    readonly write: ObjectWrite,
    private readonly pendingKeys?: PendingKeys,
  ) {
    this.refusals = new Refusals(write.registered, true);
  }

  /** Judges and stores rows, which are all inserts or all updates. Gives what was stored. */
  *apply(intents: readonly Intent[], onVetoed?: StoreOptions['onVetoed']): Stage<Row[]> {
    return yield* this.accept(yield* this.judge(intents), onVetoed);
  }

  /** The first half of `apply`. */
  judge(intents: readonly Intent[]): Stage<RowDraft[]> {
    return this.write.judge(intents, { pendingKeys: this.pendingKeys });
  }

  /** The second half. */
  *accept(drafts: readonly RowDraft[], onVetoed?: StoreOptions['onVetoed']): Stage<Row[]> {
    const { refusals, pendingKeys } = this;
    refusals.add(drafts);
    return refusals.isEmpty ? yield* this.write.store(drafts, { refusals, pendingKeys, onVetoed }) : [];
  }

  /** Throws the one `ValidationError` for the rows that have been refused so far, if any have. */
  assertAccepted(): void {
    this.refusals.throwIfAny();
  }

  /** Ends the batch, once the rows that its lookups were waiting for have been written. */
  *finish(): Stage<void> {
    const { write, pendingKeys } = this;
    this.assertAccepted();
    if (!pendingKeys) return;
    const dangling = yield* pendingKeys.findDangling(write);
    // Their other warnings were passed on when they were stored.
    for (const draft of dangling) draft.warnings.length = 0;
    for (const draft of dangling) write.compiled.conclude(draft);
    this.refusals.add(dangling);
    this.assertAccepted();
    write.passWarnings(dangling, this.refusals);
  }
}

/** Runs `work` on a batch, and throws if any of its rows was refused. */
export async function inBatch<T>(
  write: ObjectWrite,
  work: (batch: Batch) => Promise<T>,
  pendingKeys?: PendingKeys,
): Promise<T> {
  const batch = new Batch(write, pendingKeys);
  const result = await work(batch);
  await write.run(batch.finish());
  return result;
}
