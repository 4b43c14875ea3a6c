// Clearing is no way round the table: a cleared field moves on from the state that it last held.
import type { Steps } from '../db/steps.js';
import { setsClearedState } from '../rules/machines.js';
import type { Key } from '../schema/row.js';
import { readLastStates } from '../system/history.js';
import { restartUnlessLocked } from '../tables/row-write.js';
import type { RowDraft } from './change.js';
import type { ObjectCall } from './object-call.js';

function needsLastState({ previous, values, lastState }: RowDraft, field: string): boolean {
  return previous !== null && lastState?.[field] === undefined && setsClearedState(previous, values, field);
}

/** Tells each draft that sets a cleared state field which state it last held. */
export function* recallLastStates(
  { compiled, table, ctx }: ObjectCall,
  drafts: readonly RowDraft[],
): Steps<void> {
  if (ctx.skipStateMachine === true) return;
  for (const field of compiled.stateFields) {
    const entering = drafts.filter((draft) => needsLastState(draft, field));
    if (entering.length === 0) continue;
    restartUnlessLocked(entering);
    const keys = entering.map(({ previous }) => previous![compiled.key] as Key);
    const lastStates = yield* readLastStates(table, field, keys);
    for (const [i, draft] of entering.entries()) {
      draft.lastState = { ...draft.lastState, [field]: lastStates.get(String(keys[i])) ?? null };
    }
  }
}
