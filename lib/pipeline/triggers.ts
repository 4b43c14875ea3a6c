import { asState } from '../rules/machines.js';
import { SqlValue } from '../schema/row.js';
import type { RowDraft } from './change.js';
import type { ObjectCall } from './object-call.js';

/**
 * Whether database triggers would judge these writes otherwise than the hooks do: they know of no
 * exemption and no history, and would refuse a computed value before the hooks could say why.
 */
export function needsTriggerBypass({ compiled, ctx }: ObjectCall, drafts: readonly RowDraft[]): boolean {
  return compiled.stateFields.some((field) =>
    drafts.some(({ previous, values }) => {
      const value = values[field];
      if (value === undefined) return false;
      if (ctx.skipStateMachine === true || value instanceof SqlValue) return true;
      return previous !== null && (asState(previous[field]) === null) !== (asState(value) === null);
    }),
  );
}
