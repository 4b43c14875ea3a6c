// A row is judged before it goes, while its parent and its children are still there for its rules to read.
import type { RowDraft } from '../pipeline/change.js';
import { assertOwnTargetsOfDeletes } from '../pipeline/foreign-rows.js';
import { completeRows } from '../pipeline/complete.js';
import { judgeDeletes } from '../pipeline/judge.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { Refusals } from '../pipeline/refusals.js';
import type { Stage } from '../pipeline/stage.js';
import type { Row } from '../schema/row.js';

/** The verdicts on the rows that one delete may remove. */
export class DeleteVerdicts {
  private readonly drafts = new Map<Row, RowDraft>();
  private readonly records = new Map<Row, Row>();

  /** Judges locked rows. A foreign key may spare some of them, so nothing is refused yet. */
  *judge(write: ObjectWrite, rows: readonly Row[]): Stage<void> {
    const { registered, compiled } = write;
    if (rows.length === 0) return;
    if (write.hasScopes) yield* assertOwnTargetsOfDeletes(write, rows);
    if (compiled.judgesDeletes || registered.feeds.length > 0) {
      for (const draft of yield* judgeDeletes(write, rows)) this.drafts.set(draft.previous!, draft);
    }
    if (compiled.computed.size > 0 && (registered.extensions.length > 0 || write.ctx.noteDeleted)) {
      const records = yield* completeRows(
        write,
        rows,
        registered.extensions.length > 0,
        write.ctx.statement?.before,
      );
      for (const [i, row] of rows.entries()) this.records.set(row, records[i]!);
    }
  }

  /** Throws if any of these judged rows must not go. With `isBatch`, each problem says which row it belongs to. */
  enforce(write: ObjectWrite, rows: readonly Row[], isBatch = true): void {
    if (this.drafts.size === 0) return;
    const drafts = rows.flatMap((row) => this.drafts.get(row) ?? []);
    const refusals = new Refusals(write.registered, isBatch);
    refusals.add(drafts);
    refusals.throwIfAny();
    write.passWarnings(drafts, refusals);
  }

  /** A judged row with the formulas and summaries that it had, where anyone is going to be told of them. */
  recordOf(row: Row): Row {
    return this.records.get(row) ?? row;
  }
}
