// Finds the rows that a change of a machine leaves in a state that is gone, or in one that they can no longer leave.
import { blockingMachines } from '../rules/machines.js';
import { kindOf } from '../schema/field.js';
import type { CheckedObject } from '../schema/object.js';
import { plural, show } from '../schema/wording.js';
import type { Findings } from './harm.js';
import type { FieldVersions } from './machine-changes.js';

const EXPLANATIONS = {
  state_removed:
    'a state that the definitions do not have. Keep it as a retired state until `writegate rename-state` has emptied it.',
  no_way_out: 'a state that has lost its last way out. Keep a move out of it until it is empty.',
};

/** Whether a field's machine refuses updates. A lifecycle has no transition but its own, whatever the severity. */
export function isEnforced(object: CheckedObject, field: string): boolean {
  if (object.fields[field]?.lifecycle !== undefined) return true;
  const machine = blockingMachines(object).find((each) => each.field === field);
  return machine !== undefined && (machine.events?.includes('update') ?? true);
}

/** Whether a field's machine lacks a state that it once had. With no earlier version, it may have had any. */
export function isGone({ before, after }: FieldVersions, state: string): boolean {
  return after.exists && !after.states.has(state) && (!before.exists || before.states.has(state));
}

export function hasLostWayOut({ before, after }: FieldVersions, state: string): boolean {
  return after.states.has(state) && before.hasWayOut(state) && !after.hasWayOut(state);
}

/** `cleared` counts the stranded rows whose field is empty, by the state that they last held. */
export function findStrandedRows(
  object: CheckedObject,
  versions: FieldVersions,
  cleared: ReadonlyMap<string, number>,
): Findings {
  const { field, counts = [] } = versions;
  const findings: Findings = { harm: [], warnings: [] };

  function report(state: string, count: number, verb: string, isHarm: boolean): void {
    const code = isGone(versions, state) ? 'state_removed' : 'no_way_out';
    const message = `${object.name} has ${plural(count, 'row')} whose ${field} ${verb} ${show(state)}, ${EXPLANATIONS[code]}`;
    findings[isHarm ? 'harm' : 'warnings'].push({ code, object: object.name, field, state, count, message });
  }

  const refusesMoves = isEnforced(object, field);
  for (const [state, count] of counts) {
    if (state === null) continue;
    if (isGone(versions, state))
      report(state, count, 'is', refusesMoves || refusesOtherValues(object, field));
    else if (hasLostWayOut(versions, state)) report(state, count, 'is', refusesMoves);
  }
  for (const [state, count] of cleared) report(state, count, 'was cleared from', refusesMoves);
  return findings;
}

/** A select refuses a value that is not among its options, even if its machine only warns. */
function refusesOtherValues(object: CheckedObject, field: string): boolean {
  return object.enforce !== 'report' && kindOf(object.fields[field]!) === 'option';
}
