import type { Key } from '../schema/row.js';
import { toChanges, type RowDraft } from './change.js';
import { isKey, type HeldRecords } from './held-records.js';
import { judgeResult } from './judge-result.js';
import type { ObjectCall } from './object-call.js';
import { OpenVerdicts } from './open-verdicts.js';
import { Overlay } from './overlay.js';
import { predict } from './persist.js';
import { isWaiting } from './postponed.js';
import type { Stage } from './stage.js';

/** Stands for a key that the database has yet to make. No record has an empty one. */
const NEW_KEY: Key = '';

/** Adds to an accepted draft what would be found against its result, had it been stored. */
export function* foreseeResult(call: ObjectCall, draft: RowDraft, held: HeldRecords): Stage<void> {
  const { registered, compiled, table } = call;
  const record = predict(table, [draft])[0]!;
  if (!isKey(record[compiled.key])) record[compiled.key] = NEW_KEY;
  const key = record[compiled.key] as Key;

  const open = new OpenVerdicts();
  open.noteChanges(registered, toChanges([draft], [record]));
  if (isWaiting(draft)) open.noteWaiting(registered, key, draft);
  const after = new Overlay();
  after.set(registered, key, record);
  for (const { draft: found } of yield* judgeResult(call, open, { held, after })) {
    draft.problems.push(...found.problems);
    draft.warnings.push(...found.warnings);
  }
}
