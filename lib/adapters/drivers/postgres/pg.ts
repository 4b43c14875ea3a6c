/* eslint-disable @typescript-eslint/no-explicit-any, @typescript-eslint/no-unsafe-assignment, @typescript-eslint/no-unsafe-member-access, @typescript-eslint/no-unsafe-call, @typescript-eslint/no-unsafe-return, @typescript-eslint/no-unsafe-argument -- pg is the user's, and its types are not ours to import */
import { bindToFrame } from '../../../db/ambient.js';
import type { ServerMessage } from '../../../db/dialects/capture/capture.js';
import { invalidInput } from '../../../schema/options.js';
import type { CaptureGuard } from '../capture-guard.js';
import { GuardedConnection } from '../guarded-connection.js';
import { lend, noteIfDrizzles } from './leases.js';
import { PostgresSession } from './session.js';
import type { Wire } from './wire.js';
import type { BorrowedSession } from '../session.js';

/** A copy of the `pg` module whose clients and pools are guarded. They are instances of pg's own classes. */
export function guardPgModule(guard: CaptureGuard, pg: any): unknown {
  if (typeof pg?.Client !== 'function' || typeof pg.Pool !== 'function') {
    throw invalidInput("guardPg takes the pg module, as in import pg from 'pg'.");
  }
  const Client = extendClient(guard, pg.Client, pg.types);

  class Pool extends pg.Pool {
    constructor(options?: any) {
      super(options);
      this.Client =
        options?.Client && options.Client !== Client ? extendClient(guard, options.Client, pg.types) : Client;
    }

    /** The pool would call back in the context of whoever freed a client, and that is another actor's. */
    connect(callback?: any): any {
      return callback ? super.connect(bindToFrame(callback)) : super.connect().then(lend);
    }
  }
  const guarded = { ...pg, Client, Pool, native: null };
  if (guarded.default) guarded.default = guarded;
  return guarded;
}

export function borrowPgSession(guard: CaptureGuard, client: any): BorrowedSession {
  // An earlier borrower may have started capture, in a transaction that this one cannot see.
  const session = new PostgresSession(guard.core.database.dialect, toWire(client, client), 'unknown');
  const hear = (message: ServerMessage): boolean => session.listener.hear(message);
  client.on('notice', hear);
  return { session, giveBack: () => client.off('notice', hear) };
}

function extendClient(guard: CaptureGuard, Base: any, types: unknown): any {
  return class Client extends Base {
    readonly #session: PostgresSession;
    readonly #guarded: GuardedConnection;

    constructor(config?: unknown) {
      super(config);
      const query = (...args: unknown[]): unknown =>
        withUsualResults(this, types, () => Base.prototype.query.apply(this, args));
      const unguarded = Object.assign(Object.create(this), { query });
      this.#session = new PostgresSession(guard.core.database.dialect, toWire(this, unguarded));
      this.#guarded = new GuardedConnection(guard, this.#session);
      this.once('end', () => this.#guarded.noteClosed());
    }

    /** A report holds whole rows, so it is kept from the user's listeners, which often log what they hear. */
    emit(event: string, ...args: any[]): boolean {
      return (event === 'notice' && this.#session.listener.hear(args[0])) || super.emit(event, ...args);
    }

    query(given: any, values?: any, callback?: any): any {
      if (typeof given?.submit === 'function') return this.#submit(given, values, callback);
      const config = typeof given === 'string' ? { text: given } : given;
      // A statement that is given by its name alone was marked when it was prepared.
      const sql: unknown = config?.text ?? (config?.name === undefined ? undefined : '');
      if (typeof sql !== 'string') return super.query(given, values, callback);

      noteIfDrizzles(this, given);
      const onDone = [callback, values, config.callback].find((each) => typeof each === 'function');
      const params = Array.isArray(values) || (values && typeof values === 'object') ? values : config.values;
      const send = (suffix: string): Promise<unknown> => {
        // pg takes a text much faster than an object, which it copies.
        if (typeof given === 'string') return super.query(sql && sql + suffix, params);
        // `rows` changes no result, only how many are fetched at a time, and pg refuses it in a pipeline.
        const changes = { text: sql && sql + suffix, values: params, callback: undefined, rows: undefined };
        return super.query(Object.assign({}, config, changes));
      };
      const result = this.#guarded.run({ sql, send });
      if (!onDone) return result;
      // What a callback throws is uncaught, as it is in pg, and must not pass for the statement's failure.
      result.then(
        (value) => process.nextTick(onDone, null, value),
        (error) => process.nextTick(onDone, error),
      );
      return undefined;
    }

    /** For a `Query`, a cursor or a stream. */
    #submit(submittable: any, values: unknown, callback: unknown): unknown {
      const holder = submittable.cursor ?? submittable;
      if (typeof holder.text !== 'string')
        throw invalidInput('A guarded pg client cannot send a query that has no text.');
      const send = (suffix: string): Promise<void> => {
        holder.text += suffix;
        super.query(submittable, values, callback);
        return Promise.resolve();
      };
      void this.#guarded.runUnwatched({ sql: holder.text, send });
      return submittable;
    }
  };
}

/** The engine reads its results as it does on its own connections. A query takes these settings when it is made. */
function withUsualResults<T>(client: any, types: unknown, makeQuery: () => T): T {
  const { _types, binary } = client;
  client._types = types;
  client.binary = false;
  try {
    return makeQuery();
  } finally {
    client._types = _types;
    client.binary = binary;
  }
}

/** `connection` is the same client, with pg's own `query`. */
function toWire(client: any, connection: any): Wire {
  const end = (): void => void client.end();
  const endIfTimedOut = (error: any): void => {
    if (error?.message === 'Query read timeout') end();
  };
  return {
    connection,
    async sendAll(statements) {
      try {
        // Each ends a line, in case it ends in a comment.
        return [await connection.query(statements.join('\n;'))].flat();
      } catch (error) {
        endIfTimedOut(error);
        throw error;
      }
    },
    sendBehind: (running, send) => sendBehind(client, running, send),
    select: async (text) => (await connection.query({ text, rowMode: 'array' })).rows[0][0],
    isFromServer: (error: any) => typeof error?.severity === 'string',
    endIfTimedOut,
    end,
  };
}

/**
 * Saves a round trip by switching pg's pipeline mode on for one statement. That is safe only where nothing waits in
 * pg's queue, since a statement must not be sent past an open cursor. An older pg has no such mode.
 */
async function sendBehind<T>(client: any, running: Promise<unknown>, send: () => Promise<T>): Promise<T> {
  const { pipeline } = client;
  if (pipeline === undefined || client._queryQueue?.length !== 0) return running.then(send);
  client.pipeline = true;
  const sending = Promise.try(send);
  const ended = Promise.allSettled([sending]);
  try {
    await running;
  } catch (error) {
    // pg tells of an error early, and needs the mode until it has moved on to the next statement.
    await ended;
    throw error;
  } finally {
    client.pipeline = pipeline;
  }
  return sending;
}
