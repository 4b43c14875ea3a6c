import { asState } from '../rules/machines.js';
import { SqlValue, type Key } from '../schema/row.js';
import { readLastStates } from '../system/history.js';
import { requireLocks } from '../tables/mutate.js';
import type { ObjectWrite } from './object-write.js';
import type { RowDraft } from './registered-object.js';

const isUnset = (value: unknown): boolean => value === null || value === '';

const leavesNull = ({ previous, values }: RowDraft, field: string): boolean =>
  previous !== null && isUnset(previous[field]) && values[field] !== undefined && !isUnset(values[field]);

/** Tells each draft that sets a cleared state field which state it last held. Most writes need no query. */
export function recallLastStates(write: ObjectWrite, drafts: readonly RowDraft[]): Promise<void> | undefined {
  const { compiled, unit, ctx } = write;
  const needed = (field: string): boolean => drafts.some((draft) => leavesNull(draft, field));
  if (ctx.skipStateMachine === true || !compiled.stateFields.some(needed)) return undefined;
  requireLocks(drafts);
  const recall = async (): Promise<void> => {
    for (const field of compiled.stateFields.filter(needed)) {
      const leaving = drafts.filter((draft) => leavesNull(draft, field));
      const keys = leaving.map(({ previous }) => previous![compiled.key] as Key);
      const last = await unit.run(readLastStates(write.table, field, keys));
      leaving.forEach(
        (draft, i) => (draft.lastState = { ...draft.lastState, [field]: last.get(String(keys[i])) }),
      );
    }
  };
  return recall();
}

/**
 * Whether database triggers would judge these writes otherwise than the hooks do: they know of no
 * exemption and no history, and would refuse a computed value before the hooks could say why.
 */
export function wouldTripTriggers({ compiled, ctx }: ObjectWrite, drafts: readonly RowDraft[]): boolean {
  return compiled.stateFields.some((field) =>
    drafts.some(({ previous, values }) => {
      const value = values[field];
      if (value === undefined) return false;
      if (ctx.skipStateMachine === true || value instanceof SqlValue) return true;
      return previous !== null && (asState(previous[field]) === null) !== (asState(value) === null);
    }),
  );
}
