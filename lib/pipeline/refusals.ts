import { eventOf } from '../rules/draft.js';
import { ValidationError, type Problem } from '../schema/errors.js';
import type { Key } from '../schema/row.js';
import type { RowDraft } from './change.js';
import { noteRefusal } from './refusal-channel.js';
import type { RegisteredObject } from './registered-object.js';

/** How many refused rows an error names. All are counted. */
const MOST_NAMED = 100;

/** Gathers the refused rows of one write or one batch, for the one error that reports them all. */
export class Refusals {
  private readonly problems: Problem[] = [];
  /** The refused rows that the error names. */
  private readonly named: RowDraft[] = [];
  private count = 0;
  private id: Key | undefined;

  constructor(
    private readonly registered: RegisteredObject,
    /** Whether each problem and warning says which row it belongs to. */
    private readonly isBatch: boolean,
  ) {}

  get isEmpty(): boolean {
    return this.count === 0;
  }

  /** Takes those of the drafts that have problems. */
  add(drafts: readonly RowDraft[]): void {
    for (const draft of drafts) {
      if (draft.problems.length === 0) continue;
      this.count++;
      if (!this.isBatch) this.id = this.storedKey(draft);
      if (this.count > MOST_NAMED) continue;
      this.named.push(draft);
      for (const problem of draft.problems) this.problems.push(this.place(draft, problem));
    }
  }

  throwIfAny(): void {
    if (this.count === 0) return;
    const error = new ValidationError(this.registered.name, this.problems, {
      id: this.id,
      count: this.count,
    });
    const ids = this.named.flatMap((draft) => this.storedKey(draft) ?? []);
    // An upsert may have been refused rows of both kinds.
    const isMixed = ids.length > 0 && ids.length < this.named.length;
    noteRefusal(error, isMixed ? { ids } : { ids, event: eventOf(this.named[0]!) });
    throw error;
  }

  /** In a batch, adds to a problem the place of its row, and the row's key if it is stored already. */
  place(draft: RowDraft, problem: Problem): Problem {
    if (!this.isBatch) return problem;
    const placed = { ...problem };
    if (draft.index !== undefined) placed.index = draft.index;
    if (draft.previous) placed.recordId = this.storedKey(draft);
    return placed;
  }

  private storedKey({ previous }: RowDraft): Key | undefined {
    return previous?.[this.registered.compiled.key] as Key | undefined;
  }
}
