import type { Problem } from '../../schema/errors.js';
import { listOptions } from '../../schema/field.js';
import type { StoredField } from '../../schema/object.js';
import type { StateMachineRule } from '../../schema/rule.js';
import { pathTo } from '../../schema/shape.js';
import { didYouMean, formatList, show } from '../../schema/wording.js';
import { asState, enforcedInitialStates, allowedTargets } from '../machines.js';
import type { RuleSite, RuleType } from './rule-type.js';

const LONGEST_STATE = 255;

export const stateMachine: RuleType<'state_machine'> = (rule, site) => {
  const { field, strict } = rule;
  const stored = site.field('field', field);
  if (!stored) return undefined;
  checkStates(rule, stored, site);
  const initial = enforcedInitialStates({ ...rule, events: site.events });

  const enter = (to: string): Problem | undefined => {
    if (!initial || initial.includes(to)) return undefined;
    const message = `${field} cannot start as ${show(to)}. Allowed: ${formatList(initial)}.`;
    return site.violation(field, 'invalid_initial_state', message, { from: null, to, allowed: [...initial] });
  };
  const move = (from: string, to: string | null): Problem | undefined => {
    const targets = allowedTargets(rule, from);
    if (to === null || !targets ? !strict : targets.includes(to)) return undefined;
    const allowed = [...(targets ?? [])];
    const what = to === null ? `be cleared from ${show(from)}` : `move from ${show(from)} to ${show(to)}`;
    const message = `${field} cannot ${what}. Allowed: ${formatList(allowed)}.`;
    return site.violation(field, 'invalid_transition', message, { from, to, allowed });
  };
  const clearWithoutHistory = (from: string): Problem => {
    const constraint = { from, to: null, allowed: [...(allowedTargets(rule, from) ?? [])] };
    // The rule's own message would not tell the programmer what is missing.
    const message = `${field} cannot be cleared from ${show(from)}, since that state would be forgotten. Give wrap's layer a lastState(id, field).`;
    return { ...site.violation(field, 'invalid_transition', message, constraint), message };
  };

  return {
    reads: [field],
    judge({ previous, values, skipStateMachine, lastState, hasNoHistory }) {
      if (skipStateMachine || values[field] === undefined) return undefined;
      const to = asState(values[field]);
      const stored = asState(previous?.[field]);
      if (to === stored) return undefined;
      // Clearing is no way round the table: a cleared field moves on from the state that it last held.
      const from = stored ?? (previous ? asState(lastState?.[field]) : null);
      if (from === null) return enter(to!);
      if (to === null && hasNoHistory && !strict) return clearWithoutHistory(from);
      return from === to ? undefined : move(from, to);
    },
  };
};

function checkStates(
  rule: Pick<StateMachineRule, 'transitions' | 'initialStates'>,
  { name, kind, definition }: StoredField,
  site: RuleSite,
): void {
  if (kind !== 'option' && kind !== 'text') {
    return site.refuse('field', `must name a single select or a text field, and ${name} is neither.`);
  }
  const options = new Set(listOptions(definition).map((option) => option.value));
  const check = (path: string, state: string): void => {
    if (state === '' || state.length > LONGEST_STATE || state.includes('\0')) {
      site.refuse(path, `a state must have 1 to ${LONGEST_STATE} characters, and no NUL.`);
    } else if (kind === 'option' && !options.has(state)) {
      site.refuse(path, `${show(state)} is not an option of ${name}.${didYouMean(state, options)}`);
    }
  };
  rule.initialStates?.forEach((state, i) => check(pathTo('initialStates', i), state));
  for (const [from, targets] of Object.entries(rule.transitions)) {
    check(`transitions.${from}`, from);
    targets.forEach((to, i) => check(pathTo(`transitions.${from}`, i), to));
  }
}
