// The parts of postgres.js that we rely on and that it does not publish. A spec pins each of them.
import { MARKER } from '../../../db/dialects/capture/postgres-protocol.js';

/** What a query comes to, once its fragments and helpers have been written out. */
export interface Built {
  readonly text: string;
  /** Unless this is set, the statement is looked up by its template, and not by its text. */
  readonly dynamic: boolean;
}

/** It is given each query that is awaited. A query also reads its settings from the handler's properties. */
export type Handler = (query: Query) => void;

export interface Query {
  strings: readonly string[];
  readonly args: readonly unknown[];
  handler: Handler;
  readonly options: object;
  /** The queries of a batch. */
  parts: Query[] | undefined;
  built: Built | null;
  /** Once this is set, awaiting the query no longer gives it to its handler. */
  executed: boolean;
  /** A cursor's iterator ends when this is unset. */
  active: boolean;
  readonly settled: boolean;
  cancelled: boolean | undefined;
  /** Its connection's process, and the statement that it ran. */
  state: unknown;
  source: unknown;
  isRaw: unknown;
  untransformed: boolean;
  ownParsers: unknown;
  onlyDescribe: boolean | undefined;
  streaming: boolean | undefined;
  cursorRows: number | undefined;
  cursorFn: ((rows: unknown) => unknown) | undefined;
  forEachFn: ((row: unknown, result: unknown) => void) | undefined;
  build: () => Built;
  resolve: (result: unknown) => void;
  reject: (error: unknown) => void;
  /** Like `then`, but it leaves an error's stack alone. */
  watch: (onResult?: (result: unknown) => unknown, onError?: (error: unknown) => unknown) => Promise<unknown>;
  cancel: () => Promise<void>;
}

export type QueryClass = new (
  strings: readonly string[],
  args: readonly unknown[],
  handler: Handler,
  options: object,
) => Query;

/** The hold that `begin` or `reserve` has on a connection. All that they send goes through `send`, a COMMIT too. */
export interface Lease {
  readonly kind: 'transaction' | 'reserve';
  /** It fails when the connection is lost. */
  readonly closed: Promise<never>;
  send: Handler;
  cancel: () => Promise<unknown>;
  release: () => void;
}

export interface RawConnection {
  readonly id: number;
  readonly backend: { readonly pid: number };
  readonly lease: Lease;
  /** The error that it ended with. */
  readonly closed: Error | null;
  destroy(): void;
}

export interface Reserving extends Promise<Sql> {
  readonly cancel: () => Promise<void>;
  signal(signal?: AbortSignal): Reserving;
}

export interface Sql {
  (...args: unknown[]): unknown;
  readonly options: { readonly max: number; onnotice: unknown };
  readonly unsafe: (text: string, values?: readonly unknown[], options?: object) => Query;
  readonly file: (path: string, ...rest: unknown[]) => Query;
  readonly batch: (queries: Query[]) => Query;
  typed(value: unknown, typeId: number): unknown;
  begin(...args: unknown[]): Promise<unknown>;
  savepoint(...args: unknown[]): Promise<unknown>;
  reserve(): Reserving;
  listen(...args: unknown[]): unknown;
  subscribe(...args: unknown[]): Promise<{ readonly sql: Sql }>;
  end(options?: { timeout?: number | null }): Promise<void>;
}

/** Whether these internals are there at all. Those of postgres.js 3 are quite different. */
export function hasKnownInternals(sql: Sql): boolean {
  const query = sql.unsafe('');
  return [sql.batch, query.build, query.watch].every((each) => typeof each === 'function');
}

/** postgres.js takes a template to stand for one text, so any text but the marked one must be looked up by itself. */
export function withSuffix(built: Built, suffix: string): Built {
  return { ...built, text: built.text + suffix, dynamic: built.dynamic || suffix !== MARKER };
}

/** Has `handler` send a query at once, and leaves the query's own handler out of it. */
export function sendBy(handler: Handler, query: Query): Promise<unknown> {
  query.executed = true;
  const result = query.watch();
  handler(query);
  return result;
}

/**
 * The connection behind the `sql` of `begin` or `reserve`. Only a query is told of it, just before it is written. So this
 * sends a batch, and empties it at that moment, which costs no round trip.
 */
export function findConnection(sql: Sql): Promise<RawConnection> {
  const parts = [sql.unsafe('')];
  const probe = sql.batch(parts);
  Object.defineProperty(probe, 'connection', {
    set(connection: RawConnection) {
      parts.length = 0;
      probe.resolve(connection);
    },
  });
  return sendBy(probe.handler, probe) as Promise<RawConnection>;
}
