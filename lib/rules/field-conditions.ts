import { isBlank, sameValue } from '../schema/row.js';
import { show } from '../schema/wording.js';
import type { CelProgram } from './cel.js';
import { valueAfter, withParents } from './draft.js';
import { REQUIRED } from './prepare.js';
import type { Check, RuleSite } from './rule-types/rule-type.js';

/** A field's `requiredWhen`, which is put to the record as it will be after the write. */
export function checkRequiredWhen(field: string, condition: CelProgram, site: RuleSite): Check {
  return {
    reads: [field, ...condition.reads],
    judge(draft) {
      if (!isBlank(valueAfter(draft, field))) return undefined;
      const verdict = condition.test(draft);
      if (verdict instanceof Error) return site.unevaluable(field, verdict);
      return verdict ? site.violation(field, REQUIRED.code, `${field} ${REQUIRED.reason}`) : undefined;
    },
  };
}

/** A field's `readonlyWhen`, which is put to the stored record, so that a write cannot unlock the field for itself. */
export function checkReadonlyWhen(field: string, condition: CelProgram, site: RuleSite): Check {
  const message = `${field} is locked, so it cannot be changed.`;
  return {
    reads: [field, ...condition.reads],
    judge(draft) {
      if (sameValue(valueAfter(draft, field), draft.previous?.[field])) return undefined;
      const stored = { ...draft, values: {}, related: { ...draft.related, ...draft.previousRelated } };
      // A record that moves must not be locked by its new parent either.
      const moved = withParents(stored, draft.related, site.parentLookups);
      const verdict = condition.test(stored) || (moved !== undefined && condition.test(moved));
      if (verdict instanceof Error) return site.unevaluable(field, verdict);
      return verdict ? site.violation(field, 'field_locked', message) : undefined;
    },
  };
}

/** An option's `visibleWhen`, which is put to a write that chooses it. A record that holds it already may keep it. */
export function checkVisibleWhen(
  field: string,
  option: string,
  condition: CelProgram,
  site: RuleSite,
): Check {
  const isIn = (value: unknown): boolean =>
    Array.isArray(value) ? value.includes(option) : value === option;
  const message = `${show(option)} cannot be chosen for ${field} here.`;
  return {
    reads: [field, ...condition.reads],
    judge(draft) {
      if (!isIn(draft.values[field]) || isIn(draft.previous?.[field])) return undefined;
      // Seeds and timers are the system's, and it has none of the roles that such a condition asks a user for.
      if (condition.readsActor && draft.actor?.isSystem === true) return undefined;
      const verdict = condition.test(draft);
      if (verdict instanceof Error) return site.unevaluable(field, verdict);
      return verdict ? undefined : site.violation(field, 'invalid_option', message, { option });
    },
  };
}
