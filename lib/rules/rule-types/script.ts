import type { Expression } from '../../schema/expression.js';
import { pathTo } from '../../schema/shape.js';
import type { Check, RuleSite, RuleType } from './rule-type.js';

function refuseWhen(condition: Expression, field: string, site: RuleSite): Check | undefined {
  const program = site.condition('condition', condition);
  if (!program) return undefined;
  return {
    reads: program.reads,
    judge(draft) {
      const verdict = program.test(draft);
      if (verdict === false) return undefined;
      if (verdict !== true) return site.unevaluable(field, verdict);
      return site.violation(field, 'rule_violation', `The record is refused because ${program.source}.`);
    },
  };
}

export const script: RuleType<'script'> = (rule, site) => refuseWhen(rule.condition, '_record', site);

export const crossField: RuleType<'cross_field'> = (rule, site) => {
  rule.fields.forEach((name, i) => site.isComputed(name) || site.field(pathTo('fields', i), name));
  return refuseWhen(rule.condition, rule.fields[0]!, site);
};
