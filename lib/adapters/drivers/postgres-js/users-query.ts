import { AsyncLocalStorage } from 'node:async_hooks';
import { MARKER } from '../../../db/dialects/capture/postgres-protocol.js';
import type { CaptureGuard } from '../capture-guard.js';
import type { StatementKind } from '../statement-kinds.js';
import { sendBy, withSuffix, type Handler, type Query, type QueryClass } from './internals.js';

const IS_COPY = /^\s*copy\b/i;
const ignore = (): void => undefined;

/** A query that the user has awaited. Copies are sent in its place, so that it settles only once it has been judged. */
export class UsersQuery {
  readonly sql: string;
  readonly kind: StatementKind;
  /** Whether the user hears from it before its end, so that it can be neither judged nor sent again. */
  readonly isStream: boolean;
  /** What a cancel has to stop just now. */
  underWay: { cancel(): Promise<void> } | undefined;
  private copy: Query | undefined;
  /** The arguments for `forEach`, which gets no row of a write that is then refused. */
  private heldRows: [row: unknown, result: unknown][] = [];

  constructor(
    private readonly guard: CaptureGuard,
    private readonly query: Query,
  ) {
    this.sql = readText(query);
    this.kind = guard.kinds.of(this.sql);
    this.isStream =
      Boolean(query.cursorFn ?? query.streaming ?? query.onlyDescribe) ||
      (this.seemsToRead && (query.forEachFn !== undefined || IS_COPY.test(this.sql)));
    query.active = true;
    query.cancel = () => this.cancel();
  }

  get seemsToRead(): boolean {
    return this.kind === 'read' || this.kind === 'call';
  }

  get isCursor(): boolean {
    return this.query.cursorFn !== undefined;
  }

  async cancel(): Promise<void> {
    this.query.cancelled = true;
    await this.underWay?.cancel();
  }

  /** Sends a copy with this text at its end. `aroundRows` runs each call of a cursor's callback. */
  send(
    handler: Handler,
    suffix: string,
    aroundRows?: (callBack: () => unknown) => unknown,
  ): Promise<unknown> {
    const { query } = this;
    const copy = copyQuery(query, suffix, query.onlyDescribe);
    // postgres.js calls back in the context of whoever opened the socket, and that is another actor's.
    if (query.cursorFn) {
      copy.cursorFn = AsyncLocalStorage.bind((rows: unknown) =>
        aroundRows ? aroundRows(() => query.cursorFn!(rows)) : query.cursorFn!(rows),
      );
    }
    if (query.forEachFn) {
      this.heldRows = [];
      copy.forEachFn = this.isStream
        ? AsyncLocalStorage.bind(query.forEachFn)
        : (row, result) => this.heldRows.push([row, result]);
    }
    this.copy = copy;
    this.underWay = copy;
    return sendBy(handler, copy);
  }

  /** Gives the user the outcome. The promise that it returns never fails. */
  settleWith(outcome: Promise<unknown>): Promise<void> {
    return outcome.then(
      (result) => this.resolve(result),
      (error: unknown) => this.reject(error),
    );
  }

  private resolve(result: unknown): void {
    const { query, copy } = this;
    try {
      for (const held of this.heldRows) query.forEachFn!(...held);
    } catch (error) {
      return this.reject(error);
    }
    query.state = copy?.state;
    query.source = copy?.source;
    query.parts?.forEach((part, i) => part.resolve((result as unknown[])[i]));
    query.resolve(result);
  }

  private reject(thrown: unknown): void {
    const { query, copy, guard } = this;
    const error = guard.explain(removeMarker(thrown));
    for (const [i, part] of query.parts?.entries() ?? []) {
      // The parts of a batch that has failed each have an error of their own, which nobody need be waiting for.
      const sent = copy?.parts![i];
      void Promise.prototype.then.call(part, undefined, ignore);
      if (sent?.settled && error === thrown)
        void sent.watch(
          () => part.reject(error),
          (own) => part.reject(own),
        );
      else part.reject(error);
    }
    query.reject(error);
  }
}

/** postgres.js puts the text on an error, and the marker is no part of what the user wrote. */
export function removeMarker(error: unknown): unknown {
  const { query: text } = (error ?? {}) as { query?: unknown };
  if (typeof text !== 'string' || !text.endsWith(MARKER)) return error;
  return Object.assign(error!, { query: text.slice(0, -MARKER.length) });
}

/** A batch is one statement to us. It ends in a read, so that it never passes for a plain BEGIN or COMMIT. */
export function readText(query: Query): string {
  if (query.parts) return [...query.parts.map(readText), 'select'].join('\n;');
  try {
    return query.build().text;
  } catch {
    // Its copy will throw the same, and postgres.js then fails the transaction, as it does with no guard.
    return '';
  }
}

function copyQuery(query: Query, suffix: string, onlyDescribe: boolean | undefined): Query {
  const { strings, args, handler } = query;
  // What is only described needs no marker, so long as it cannot be run as a simple query.
  const ending = onlyDescribe ? '' : suffix;
  const options = onlyDescribe ? { ...query.options, simple: false } : query.options;
  const copy = new (query.constructor as QueryClass)(strings, args, handler, options);
  copy.executed = true;
  copy.cancelled = query.cancelled;
  copy.isRaw = query.isRaw;
  copy.untransformed = query.untransformed;
  copy.ownParsers = query.ownParsers;
  copy.onlyDescribe = onlyDescribe;
  copy.streaming = query.streaming;
  copy.cursorRows = query.cursorRows;
  copy.parts = query.parts?.map((part) => copyQuery(part, suffix, false));
  copy.build = () => (copy.built = withSuffix(query.build(), ending));
  return copy;
}
