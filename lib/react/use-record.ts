import type { HistoryEntry, NextState, RecordBody } from '../http/wire.js';
import { asState } from '../rules/machines.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { request, route, type ClientOptions } from './client.js';
import { useResource, type Resource } from './use-resource.js';

export interface RecordOptions extends ClientOptions {
  /** The state field. The default is `status`, and null is none. */
  readonly field?: string | null;
  /** How often to load it again. The default is never. */
  readonly pollMs?: number;
}

export interface RecordHook<R = Row, S extends State = string> extends Pick<
  Resource<unknown>,
  'busy' | 'error' | 'refresh'
> {
  readonly record: R | undefined;
  /** Each move in the table from the record's state, with what blocks it. */
  readonly moves: readonly NextState<S>[];
  readonly history: readonly HistoryEntry[];
  /** Makes a move, with any other values that it needs. It is a `CONFLICT` if the state is no longer the one shown. */
  readonly move: (to: State, values?: Partial<R>) => Promise<boolean>;
  readonly save: (values: Partial<R>) => Promise<boolean>;
}

/** One record under a plain state machine. `move` and `save` answer whether they succeeded, and set `error` if not. */
export function useRecord<R = Row, S extends State = string>(
  object: string,
  id: Key | null | undefined,
  options: RecordOptions = {},
): RecordHook<R, S> {
  const { field = 'status', pollMs } = options;
  const path = id === null || id === undefined ? null : route`/data/${object}/${id}`;
  const load = async (
    again = 2,
  ): Promise<{ record: Row; moves: NextState<S>[]; history: HistoryEntry[] }> => {
    const [{ record }, { history }, state] = await Promise.all([
      request<RecordBody>(options, 'GET', path!),
      request<{ history: HistoryEntry[] }>(options, 'GET', `${path}/history`),
      field === null
        ? undefined
        : request<{ from: unknown; next: NextState<S>[] | null }>(
            options,
            'GET',
            path! + route`/state/${field}`,
          ),
    ]);
    // The record moved between the requests.
    if (state && again > 0 && !sameValue(state.from, record![field!])) return load(again - 1);
    return { record: record!, history, moves: state?.next ?? [] };
  };
  const { data, act, ...rest } = useResource(path && `${path} ${field}`, load, pollMs);
  const patch = (values: unknown, query = ''): Promise<boolean> =>
    act(async () => void (await request(options, 'PATCH', path! + query, values)));
  return {
    ...rest,
    record: data?.record as R | undefined,
    moves: data?.moves ?? [],
    history: data?.history ?? [],
    move: (to, values) =>
      patch({ ...values, [field!]: to }, route`?expect.${field!}=${asState(data?.record[field!]) ?? ''}`),
    save: (values) => patch(values),
  };
}
