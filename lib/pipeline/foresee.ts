// Finds what would be held against the result of a write, without making it.
import { randomUUID } from 'node:crypto';
import type { Key } from '../schema/row.js';
import { toChanges, type RowDraft } from './change.js';
import { isKey, type HeldRecords } from './held-records.js';
import { judgeResult } from './judge-result.js';
import type { ObjectCall } from './object-call.js';
import { OpenVerdicts } from './open-verdicts.js';
import { OtherRecords } from './other-records.js';
import { Overlay } from './overlay.js';
import { predict } from './persist.js';
import { isWaiting, judgeAwaited } from './postponed.js';
import type { Stage } from './stage.js';

type Findings = Pick<RowDraft, 'problems' | 'warnings'>;

/** Tries accepted drafts one after another. Each sees those before it that have passed, as if they had been stored. */
export class Foresight {
  private readonly others: OtherRecords;
  private readonly before = new Overlay();
  private readonly after = new Overlay();

  constructor(
    private readonly call: ObjectCall,
    held: HeldRecords,
  ) {
    this.others = new OtherRecords(call, held);
  }

  /** What the draft's postponed rules and its parents would find. The draft itself is left as it is. */
  *try(given: RowDraft): Stage<Findings> {
    const { call, others, before, after } = this;
    const { registered, compiled, table } = call;
    const draft: RowDraft = { ...given, problems: [], warnings: [] };
    if (isWaiting(draft)) yield* judgeAwaited(call, draft, others, before);
    if (draft.problems.length > 0) return draft;

    const record = predict(table, [draft])[0]!;
    // This stands for a key that the database has yet to make.
    if (!isKey(record[compiled.key])) record[compiled.key] = randomUUID();
    const key = record[compiled.key] as Key;
    const open = new OpenVerdicts();
    open.noteChanges(registered, toChanges([draft], [record]));
    if (isWaiting(draft)) open.noteWaiting(registered, key, draft);

    const turn = { key, before: draft.previous, after: record };
    yield* others.summaries.replace(after, registered, turn);
    for (const { draft: found } of yield* judgeResult(call, open, { foreseen: { others, before, after } })) {
      draft.problems.push(...found.problems);
      draft.warnings.push(...found.warnings);
    }
    if (draft.problems.length === 0) yield* others.summaries.replace(before, registered, turn);
    else yield* others.summaries.replace(after, registered, { key, before: record, after: draft.previous });
    return draft;
  }
}
