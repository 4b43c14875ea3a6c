import type { CompiledObject } from '../rules/compile.js';

const known = new WeakMap<CompiledObject, readonly string[]>();

/** The fields whose values go into history. A state is left out, since its moves are there already. */
export function listTrackedFields(compiled: CompiledObject): readonly string[] {
  let tracked = known.get(compiled);
  if (!tracked) {
    tracked = [...compiled.fields.values()]
      .filter(
        ({ name, definition }) => definition.trackHistory === true && !compiled.stateFields.includes(name),
      )
      .map(({ name }) => name);
    known.set(compiled, tracked);
  }
  return tracked;
}

/** Whether an object's records have a history. */
export function keepsHistory(compiled: CompiledObject): boolean {
  return compiled.stateFields.length > 0 || listTrackedFields(compiled).length > 0;
}
