import type { Problem } from '../../schema/errors.js';
import { listOptionValues, listRetired } from '../../schema/field.js';
import type { StoredField } from '../../schema/object.js';
import { isIntegerText } from '../../schema/row.js';
import type { State } from '../../schema/rule.js';
import { pathTo } from '../../schema/shape.js';
import { didYouMean, formatList, show } from '../../schema/wording.js';
import {
  allowedTargets,
  asState,
  canHoldStates,
  enforcedInitialStates,
  listStates,
  toFieldValue,
  withoutRetiredTargets,
  withTextStates,
  type MoveTable,
} from '../machines.js';
import type { RuleSite, RuleType } from './rule-type.js';

const LONGEST_STATE = 255;

export const stateMachine: RuleType<'state_machine'> = (rule, site) => {
  const { field, strict } = rule;
  const stored = site.field('field', field);
  if (!stored) return undefined;
  const declared = withTextStates(rule);
  checkStates(declared, stored, site);
  const machine = withoutRetiredTargets(declared, stored.definition);
  const retired = listRetired(stored.definition);
  const explainRetired = (to: string): string => (retired.includes(to) ? ', which is retired' : '');
  const initial = enforcedInitialStates({ ...machine, events: site.events });
  const asValue = (state: string): State => toFieldValue(stored.definition, state);

  const judgeStart = (to: string): Problem | undefined => {
    if (!initial || initial.includes(to)) return undefined;
    const message = `${field} cannot start as ${show(asValue(to))}${explainRetired(to)}. Allowed: ${formatList(initial)}.`;
    const constraint = { from: null, to: asValue(to), allowed: initial.map(asValue) };
    return site.violation(field, 'invalid_initial_state', message, constraint);
  };

  const refuseMove = (from: string, to: string | null, what: string): Problem => {
    const allowed = allowedTargets(machine, from) ?? [];
    const message = `${field} cannot ${what}. Allowed: ${formatList(allowed)}.`;
    const constraint = { from: asValue(from), to: to && asValue(to), allowed: allowed.map(asValue) };
    return site.violation(field, 'invalid_transition', message, constraint);
  };

  const judgeMove = (from: string, to: string): Problem | undefined => {
    const targets = allowedTargets(machine, from);
    const isAllowed = targets ? targets.includes(to) : !strict;
    if (isAllowed || from === to) return undefined;
    return refuseMove(
      from,
      to,
      `move from ${show(asValue(from))} to ${show(asValue(to))}${explainRetired(to)}`,
    );
  };

  const judgeClearing = (from: string, hasNoHistory: boolean): Problem | undefined => {
    if (!strict && !hasNoHistory) return undefined;
    const what = `be cleared from ${show(asValue(from))}`;
    const problem = refuseMove(from, null, what);
    if (strict) return problem;
    // The rule's own message would not tell the programmer what is missing.
    const message = `${field} cannot ${what}, since that state would be forgotten. Give wrap's layer a lastState(id, field).`;
    return { ...problem, message };
  };

  return {
    reads: [field],
    judge({ previous, values, skipStateMachine, lastState, hasNoHistory }) {
      if (skipStateMachine || values[field] === undefined) return undefined;
      const to = asState(values[field]);
      const current = asState(previous?.[field]);
      if (to === current) return undefined;
      if (to === null) return judgeClearing(current!, hasNoHistory);
      // Clearing is no way round the table: a cleared field moves on from the state that it last held.
      const from = current ?? (previous ? asState(lastState?.[field]) : null);
      return from === null ? judgeStart(to) : judgeMove(from, to);
    },
  };
};

function checkStates(machine: MoveTable, field: StoredField, site: RuleSite): void {
  const { name, kind, definition } = field;
  if (kind === 'key' || !canHoldStates(definition)) {
    site.refuse(
      'field',
      `must name a single select or a text field, or a field of whole numbers, and ${name} is none of these.`,
    );
    return;
  }
  const isNumeric = kind === 'number' || kind === 'decimal';
  const misfit = isNumeric ? listStates(machine).find((state) => !isIntegerText(state)) : undefined;
  if (misfit !== undefined) {
    site.refuse(
      'field',
      `must name a single select or a text field, since the state ${show(misfit)} is not a whole number.`,
    );
    return;
  }
  const options = new Set(listOptionValues(definition));
  const check = (path: string, state: string): void => {
    if (state === '' || state.length > LONGEST_STATE || state.includes('\0')) {
      site.refuse(path, `a state must have 1 to ${LONGEST_STATE} characters, and no NUL.`);
    } else if (kind === 'option' && !options.has(state)) {
      site.refuse(path, `${show(state)} is not an option of ${name}.${didYouMean(state, options)}`);
    }
  };
  machine.initialStates?.forEach((state, i) => check(pathTo('initialStates', i), state));
  for (const [from, targets] of Object.entries(machine.transitions)) {
    check(`transitions.${from}`, from);
    targets.forEach((to, i) => check(pathTo(`transitions.${from}`, i), to));
  }
}
