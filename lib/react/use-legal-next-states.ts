import { activeMachines, allowedTargets, asState, toFieldValue } from '../rules/machines.js';
import type { CheckedObject, ObjectDefinition } from '../schema/object.js';
import type { State } from '../schema/rule.js';
import { request, route, type ApiError, type ClientOptions } from './client.js';
import { useResource } from './use-resource.js';

export interface LegalNextStates<S extends State = string> {
  /** Undefined until it is known. Null if no machine governs the field, or there is no state to start from. */
  readonly next: readonly S[] | null | undefined;
  readonly error: ApiError | undefined;
}

/** The states that the table lets a field move to. Given an object's name it asks the API, and given the object it does not. */
export function useLegalNextStates<S extends State = string>(
  object: string | ObjectDefinition,
  field: string,
  from: State | null | undefined,
  options: ClientOptions = {},
): LegalNextStates<S> {
  const state = asState(from);
  const asksApi = typeof object === 'string' && state !== null;
  const path = asksApi ? route`/meta/object/${object}/state/${field}?from=${state}` : null;
  const { data, error } = useResource(path, () => request<{ next: S[] | null }>(options, 'GET', path!));
  if (state === null) return { next: null, error };
  if (typeof object === 'string') return { next: data?.next, error };
  const machine = activeMachines(object as CheckedObject).find((rule) => rule.field === field);
  if (!machine) return { next: null, error };
  const targets = allowedTargets(machine, state) ?? [];
  return { next: targets.map((to) => toFieldValue(object.fields[field], to) as S), error };
}
