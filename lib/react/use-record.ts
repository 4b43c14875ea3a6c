import type { HistoryEntry, NextState, RecordBody } from '../operations/wire.js';
import { asState } from '../rules/machines.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { request, route, withQuery, type ClientOptions, type WriteOptions } from './client.js';
import { useResource, type Resource } from './use-resource.js';

export interface RecordOptions extends ClientOptions {
  /** The state field. The default is `status`, and null is none. */
  readonly field?: string | null;
  /** How often to load it again. The default is never. */
  readonly pollMs?: number;
}

export interface RecordHook<R = Row, S extends State = string, V = string | null> extends Pick<
  Resource<unknown>,
  'busy' | 'error' | 'refresh'
> {
  readonly record: R | undefined;
  /** Each move in the table from the record's state, with what blocks it. */
  readonly moves: readonly NextState<S>[];
  /** `V` is the type of `from` and `to`. Widen it for an object that has tracked fields. */
  readonly history: readonly HistoryEntry<V>[];
  /** Makes a move, with any other values that it needs. It is a `CONFLICT` if the state is no longer the one shown. */
  readonly move: (to: State, values?: Partial<R>, options?: WriteOptions) => Promise<boolean>;
  /** Formulas and summaries among the values are not sent. */
  readonly save: (values: Partial<R>, options?: WriteOptions) => Promise<boolean>;
}

interface Loaded<S> {
  readonly record: Row;
  readonly computed: readonly string[];
  readonly moves: NextState<S>[];
  readonly history: HistoryEntry[];
}

const MOST_REREADS = 2;

async function loadRecord<S>(
  client: ClientOptions,
  path: string,
  field: string | null,
  rereads: number,
): Promise<Loaded<S>> {
  type Moves = { from: unknown; next: NextState<S>[] | null };
  const [{ record, computed = [] }, { history }, moves] = await Promise.all([
    request<RecordBody>(client, 'GET', path),
    request<{ history: HistoryEntry[] }>(client, 'GET', `${path}/history`),
    field === null ? undefined : request<Moves>(client, 'GET', path + route`/state/${field}`),
  ]);
  const movedBetweenRequests = moves && !sameValue(moves.from, record![field!]);
  if (movedBetweenRequests && rereads > 0) return loadRecord(client, path, field, rereads - 1);
  return { record: record!, computed, history, moves: moves?.next ?? [] };
}

/** One record under a plain state machine. `move` and `save` answer whether they succeeded, and set `error` if not. */
export function useRecord<R = Row, S extends State = string, V = string | null>(
  object: string,
  id: Key | null | undefined,
  options: RecordOptions = {},
): RecordHook<R, S, V> {
  const { field = 'status', pollMs } = options;
  const path = id === null || id === undefined ? null : route`/data/${object}/${id}`;
  const load = (): Promise<Loaded<S>> => loadRecord(options, path!, field, MOST_REREADS);
  const { data, act, ...rest } = useResource(path && `${path} ${field}`, load, pollMs);
  const patch = (values: object, query: Record<string, string | undefined>): Promise<boolean> =>
    act(async () => {
      const stored = Object.entries(values).filter(([name]) => !data?.computed.includes(name));
      await request(options, 'PATCH', withQuery(path!, query), Object.fromEntries(stored));
    });
  return {
    ...rest,
    record: data?.record as R | undefined,
    moves: data?.moves ?? [],
    history: (data?.history ?? []) as HistoryEntry<V>[],
    move: (to, values, { reason } = {}) =>
      patch(
        { ...values, [field!]: to },
        { [`expect.${field}`]: asState(data?.record[field!]) ?? '', reason },
      ),
    save: (values, { reason } = {}) => patch(values, { reason }),
  };
}
