import { useCallback, useMemo } from 'react';
import type { HistoryEntry, NextState } from '../operations/wire.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { request, route, type ClientOptions } from './client.js';
import { RecordWriter, type Loaded, type SaveOptions } from './record-writer.js';
import { useResource, type Resource } from './use-resource.js';

export interface RecordOptions extends ClientOptions {
  /** The state field. The default is `status`, and null is none. */
  readonly field?: string | null;
  /** How often to load it again. The default is never. */
  readonly pollMs?: number;
}

export interface RecordHook<R = Row, S extends State = string, V = string | null> extends Pick<
  Resource<unknown>,
  'busy' | 'error' | 'warnings' | 'refresh'
> {
  readonly record: R | undefined;
  /** The tag of `record`. */
  readonly etag: string | undefined;
  /** Each move in the table from the record's state, with what blocks it. */
  readonly moves: readonly NextState<S>[];
  /** `V` is the type of `from` and `to`. Widen it for an object that has tracked fields. */
  readonly history: readonly HistoryEntry<V>[];
  /**
   * Makes a move, with any other values that it needs. It is a `CONFLICT` if someone else has changed anything of the
   * record that is shown. A page that shows another copy of the record gives that copy's `etag`.
   */
  readonly move: (
    to: State,
    values?: Partial<R>,
    options?: SaveOptions<R> & { readonly etag?: string },
  ) => Promise<boolean>;
  /** Sends the values that the user has changed. It is a `CONFLICT` if someone else has changed one of those fields. */
  readonly save: (values: Partial<R>, options?: SaveOptions<R>) => Promise<boolean>;
}

interface Shown<S> extends Loaded {
  readonly moves: NextState<S>[];
  readonly history: HistoryEntry[];
}

const MOST_REREADS = 2;

async function loadRecord<S>(
  client: ClientOptions,
  writer: RecordWriter,
  field: string | null,
  rereads: number,
): Promise<Shown<S>> {
  const { path } = writer;
  type Moves = { from: unknown; next: NextState<S>[] | null };
  const [loaded, { history }, moves] = await Promise.all([
    writer.load(client),
    request<{ history: HistoryEntry[] }>(client, 'GET', `${path}/history`),
    field === null ? undefined : request<Moves>(client, 'GET', path + route`/state/${field}`),
  ]);
  const movedBetweenRequests = moves && !sameValue(moves.from, loaded.record![field!]);
  if (movedBetweenRequests && rereads > 0) return loadRecord(client, writer, field, rereads - 1);
  return { ...loaded, history, moves: moves?.next ?? [] };
}

/** One record under a plain state machine. `move` and `save` answer whether they succeeded, and set `error` if not. */
export function useRecord<R = Row, S extends State = string, V = string | null>(
  object: string,
  id: Key | null | undefined,
  options: RecordOptions = {},
): RecordHook<R, S, V> {
  const { field = 'status', pollMs } = options;
  const path = id === null || id === undefined ? null : route`/data/${object}/${id}`;
  const writer = useMemo(() => new RecordWriter(path ?? ''), [path]);
  const load = (): Promise<Shown<S>> => loadRecord(options, writer, field, MOST_REREADS);
  const { data, act, refresh, ...rest } = useResource(path && `${path} ${field}`, load, pollMs);
  return {
    ...rest,
    record: data?.record as R | undefined,
    etag: data?.etag,
    moves: data?.moves ?? [],
    history: (data?.history ?? []) as HistoryEntry<V>[],
    refresh: useCallback(() => {
      writer.seen.acceptReported();
      return refresh();
    }, [writer, refresh]),
    move: (to, values = {}, { etag, ...given } = {}) =>
      act(async (warn) => {
        const shown = data && { ...data, etag: etag ?? data.etag };
        // A form that hands back the whole record has the old state among its values.
        const others = { ...values, [field!]: undefined };
        warn(await writer.move(options, others, { state: { [field!]: to }, shown }, given));
      }),
    save: (values, given = {}) => act(async (warn) => warn(await writer.save(options, values, given))),
  };
}
