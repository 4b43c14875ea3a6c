// To knex's listeners, a checked write is the one statement that its caller built.
import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import type { Knex } from 'knex';
import type { ConnectionIds } from '../../db/drivers/knex-events.js';
import type { Scope } from '../../db/scope.js';
import {
  clientOf,
  compileForReport,
  isUnheard,
  type Builder,
  type Client,
  type Compiled,
} from './knex-internals.js';

/**
 * What an event says of a statement. A transaction passes its events on to emitters that cannot be reached from
 * here, so there is no telling whether anybody listens. The statement is therefore compiled when it is first read.
 */
class QueryDetails {
  static readonly #compiledFields = Object.fromEntries(
    ['sql', 'bindings', 'options', 'returning', '__knexQueryUid'].map((name) => [
      name,
      {
        enumerable: true,
        configurable: true,
        get(this: QueryDetails): unknown {
          return this.#compiled()[name];
        },
        set(this: QueryDetails, value: unknown): void {
          Object.defineProperty(this, name, { value, writable: true });
        },
      },
    ]),
  );

  readonly #compiled: () => Compiled;

  constructor(known: object, compiled: () => Compiled) {
    this.#compiled = compiled;
    Object.assign(this, known);
    Object.defineProperties(this, QueryDetails.#compiledFields);
  }

  /** A log shows the values, and not that they have getters. */
  [inspect.custom](): object {
    return { ...this };
  }
}

/** The events of one checked write. */
export class QueryEvents {
  private client: Client;
  /** The guards that hear the write although its events go by way of a transaction that is not theirs. */
  private guards: Client['guards'];
  private details: QueryDetails | undefined;
  private compiled: Compiled | undefined;

  /** `source` is the user's own instance. */
  constructor(
    private readonly builder: Builder,
    private readonly source: Knex,
  ) {
    this.client = builder.client;
  }

  /** The write has its connection, and has joined `scope` if any. One that is tried again starts only once. */
  start(ids: ConnectionIds, scope?: Scope): void {
    const { builder } = this;
    if (this.details || (!scope && isUnheard(builder, this.source))) return;
    if (scope && !builder.client.transacting) {
      this.client = clientOf(scope.trx);
      if (!scope.transaction.isCallers) this.guards = builder.client.guards;
    }
    const known = {
      __knexUid: ids.__knexUid,
      __knexTxId: ids.__knexTxId,
      method: builder._method,
      timeout: builder._timeout ?? false,
      cancelOnTimeout: builder._cancelOnTimeout ?? false,
      queryContext: builder.queryContext(),
    };
    let positioned: Compiled | undefined;
    this.details = new QueryDetails(known, () => (positioned ??= this.position()));

    this.emit('start', builder);
    builder.emit('start', builder);
    if (builder._debug) this.client.logger.debug({ ...known, ...this.compile() });
    // A builder's own listeners get the statement before the driver's placeholders are put in.
    if (builder.listenerCount('query') > 0) builder.emit('query', { ...known, ...this.compile() });
    this.emit('query', this.details);
  }

  succeed(response: unknown): void {
    const { builder, details } = this;
    if (!details) return;
    builder.emit('query-response', response, details, builder);
    this.emit('query-response', response, details, builder);
    builder.emit('end');
  }

  /** A write that failed before it could start is reported too, since a `query-error` needs its `query`. */
  fail(error: unknown): void {
    const { builder } = this;
    this.start({});
    if (!this.details) return;
    this.emit('query-error', error, this.details);
    builder.emit('query-error', error, this.details);
    if (builder.listenerCount('error') > 0) builder.emit('error', error);
  }

  private emit(event: string, ...details: unknown[]): void {
    if (this.guards) for (const guard of this.guards) guard.emit(event, ...details);
    this.client.emit(event, ...details);
  }

  private compile(): Compiled {
    if (!this.compiled) {
      const {
        sql,
        bindings,
        options,
        returning,
        __knexQueryUid = randomUUID(),
      } = compileForReport(this.builder);
      this.compiled = { sql, bindings, options, returning, __knexQueryUid };
    }
    return this.compiled;
  }

  private position(): Compiled {
    const compiled = this.compile();
    return { ...compiled, sql: this.client.positionBindings(compiled.sql) };
  }
}
