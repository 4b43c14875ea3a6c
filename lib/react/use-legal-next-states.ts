import { activeMachines, allowedTargets } from '../rules/machines.js';
import type { CheckedObject, ObjectDefinition } from '../schema/object.js';
import { request, route, type ApiError, type ClientOptions } from './client.js';
import { useResource } from './use-resource.js';

export interface LegalNextStates {
  /** Undefined until it is known. Null if no machine governs the field, or there is no state to start from. */
  readonly next: readonly string[] | null | undefined;
  readonly error: ApiError | undefined;
}

/** The states that the table lets a field move to. Given an object's name it asks the API, and given the object it does not. */
export function useLegalNextStates(
  object: string | ObjectDefinition,
  field: string,
  from: string | null | undefined,
  options: ClientOptions = {},
): LegalNextStates {
  const path =
    typeof object === 'string' && from ? route`/meta/object/${object}/state/${field}?from=${from}` : null;
  const { data, error } = useResource(path, () => request<{ next: string[] | null }>(options, 'GET', path!));
  if (!from) return { next: null, error };
  if (typeof object === 'string') return { next: data?.next, error };
  const machine = activeMachines(object as CheckedObject).find((rule) => rule.field === field);
  return { next: machine ? (allowedTargets(machine, from) ?? []) : null, error };
}
