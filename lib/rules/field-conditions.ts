import { isBlank, sameValue } from '../schema/row.js';
import type { CelProgram } from './cel.js';
import { toProblem, valueAfter } from './draft.js';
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
      return verdict ? toProblem(field, REQUIRED) : undefined;
    },
  };
}

/** A field's `readonlyWhen`, which is put to the stored record, so that a write cannot unlock the field for itself. */
export function checkReadonlyWhen(field: string, condition: CelProgram, site: RuleSite): Check {
  const message = `${field} cannot be changed while ${condition.source}.`;
  return {
    reads: [field, ...condition.reads],
    judge(draft) {
      if (sameValue(valueAfter(draft, field), draft.previous?.[field])) return undefined;
      const verdict = condition.test({ ...draft, values: {} });
      if (verdict instanceof Error) return site.unevaluable(field, verdict);
      return verdict ? site.violation(field, 'field_locked', message) : undefined;
    },
  };
}
