import type { RuleType } from './rule-type.js';

export const conditional: RuleType<'conditional'> = (rule, site) => {
  const when = site.condition('when', rule.when);
  const then = site.branch('then', rule.then);
  const otherwise = rule.otherwise && site.branch('otherwise', rule.otherwise);
  if (!when) return undefined;
  const onlyMachines = [rule.then, rule.otherwise ?? rule.then].every(({ type }) => type === 'state_machine');
  return {
    reads: [...when.reads, ...(then?.reads ?? []), ...(otherwise?.reads ?? [])],
    judge(draft) {
      if (onlyMachines && draft.skipStateMachine) return undefined;
      const verdict = when.test(draft);
      if (verdict instanceof Error) return site.unevaluable('_record', verdict);
      return (verdict ? then : otherwise)?.judge(draft);
    },
  };
};
