// Finds the rows that a change of a machine leaves in a state that is gone, or in one that they can no longer leave.
import { blockingMachines } from '../rules/machines.js';
import { kindOf } from '../schema/field.js';
import type { CheckedObject } from '../schema/object.js';
import { plural, show } from '../schema/wording.js';
import type { Findings, Harm } from './harm.js';
import type { FieldVersions } from './machine-changes.js';

const GONE =
  'a state that the definitions do not have. Keep it as a retired state until `writegate rename-state` has emptied it.';
const NO_WAY_OUT = 'a state that has lost its last way out. Keep a move out of it until it is empty.';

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

export function findStrandedRows(object: CheckedObject, versions: FieldVersions): Findings {
  const { field, before, after, counts = [] } = versions;
  const findings: Findings = { harm: [], warnings: [] };
  const refusesOthers = (): boolean =>
    object.enforce !== 'report' && kindOf(object.fields[field]!) === 'option';

  for (const [state, count] of counts) {
    if (state === null) continue;
    const add = (code: Harm['code'], isHarm: boolean, what: string): void => {
      const message = `${object.name} has ${plural(count, 'row')} whose ${field} is ${show(state)}, ${what}`;
      findings[isHarm ? 'harm' : 'warnings'].push({
        code,
        object: object.name,
        field,
        state,
        count,
        message,
      });
    };
    if (isGone(versions, state)) {
      add('state_removed', isEnforced(object, field) || refusesOthers(), GONE);
    } else if (after.states.has(state) && before.hasWayOut(state) && !after.hasWayOut(state)) {
      add('no_way_out', isEnforced(object, field), NO_WAY_OUT);
    }
  }
  return findings;
}
