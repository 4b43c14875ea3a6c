// Stage 3, load related: fetches what a verdict rests on besides the row itself. Most writes need nothing.
import type { RowDraft } from './change.js';
import { recallLastStates } from './last-states.js';
import { checkLookups, type LookupOptions } from './lookups.js';
import type { ObjectCall } from './object-call.js';
import type { Stage } from './stage.js';

export function* loadRelated(
  call: ObjectCall,
  drafts: readonly RowDraft[],
  options?: LookupOptions,
): Stage<void> {
  yield* recallLastStates(call, drafts);
  if (call.registered.lookups.length > 0) yield* checkLookups(call, drafts, options);
}
