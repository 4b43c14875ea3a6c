// Records that point to each other cannot all be written after their targets. Such a row is first stored
// provisionally, with no verdict and no history. Once its targets exist, the write passes every stage as the
// insert or the update that it is, and persists only what the provisional row still lacks.
import { sameValue, type Row } from '../schema/row.js';
import { COLUMN_DEFAULT, DERIVED, type Table } from '../tables/table.js';
import type { Intent, RowDraft } from './change.js';
import { concludeVerdicts } from './judge.js';
import type { ObjectCall } from './object-call.js';
import { prepare } from './prepare.js';

/** A row that has been stored provisionally, and the values that were written to it. */
export interface ProvisionalRow {
  readonly record: Row;
  readonly written: Row;
}

/**
 * Checks the values of a write, but runs none of its rules. What the `unsettled` fields hold is not checked
 * either, and `placeholders` are written in place of some of them.
 */
export function prepareProvisional(
  call: ObjectCall,
  intent: Intent,
  unsettled: readonly string[],
  placeholders: Row,
): RowDraft {
  const draft = prepare(call, intent);
  const problems = draft.problems.splice(0);
  draft.problems.push(...problems.filter(({ field }) => !unsettled.includes(field)));
  Object.assign(draft.values, placeholders);
  concludeVerdicts(call, [draft]);
  return draft;
}

/** Makes the store of these drafts provisional. Each must be completed before the transaction commits. */
export function markProvisional(drafts: readonly RowDraft[]): void {
  for (const draft of drafts) {
    draft.isProvisional = true;
    // The final verdict gives them again.
    draft.warnings.length = 0;
  }
}

/** Makes the store of a judged draft complete its provisional row. */
export function markCompleting(table: Table, draft: RowDraft, { record, written }: ProvisionalRow): void {
  const settable = Object.entries(draft.values).filter(
    ([name, value]) => name !== table.key.name && value !== COLUMN_DEFAULT && value !== DERIVED,
  );
  const lacking = settable.filter(([name, value]) => !sameValue(value, written[name]));
  // A column that the database stamps at each update keeps its value if the update names it.
  if (lacking.length > 0) lacking.push(...settable.filter(([name]) => table.derived.includes(name)));
  draft.remainder = { previous: record, values: Object.fromEntries(lacking) };
}
