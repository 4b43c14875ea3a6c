import { AsyncLocalStorage } from 'node:async_hooks';
import { readFile } from 'node:fs';
import { WritegateError } from '../../../schema/errors.js';
import { invalidInput } from '../../../schema/options.js';
import type { CaptureGuard } from '../capture-guard.js';
import { hasKnownInternals, type Handler, type Query, type Sql } from './internals.js';
import { routeNotices } from './notices.js';
import { requirePgModule } from './pg-client.js';
import { GuardedPool } from './pool.js';

type Callback = (sql: Sql) => unknown;

/** A copy of the `postgres` function whose instances are guarded. */
export function guardPostgresModule(guard: CaptureGuard, postgres: unknown): unknown {
  if (typeof postgres !== 'function')
    throw invalidInput("guardPostgres takes the postgres function, as in import postgres from 'postgres'.");
  requirePgModule(guard.core.database.knex);
  return Object.assign((...args: unknown[]) => {
    const sql = (postgres as (...args: unknown[]) => Sql)(...args);
    if (!hasKnownInternals(sql)) throw invalidInput('guardPostgres needs postgres.js 4.4 or later.');
    return guardInstance(guard, postgres, sql);
  }, postgres);
}

function guardInstance(guard: CaptureGuard, postgres: object, sql: Sql): Sql {
  const pool = new GuardedPool(guard, sql, routeNotices(postgres, sql));
  let replication: Sql | undefined;
  const settings = { ...sql.unsafe('').handler };
  const handler: Handler = Object.assign((query: Query) => pool.handle(query), settings);
  const guarded = copySql(sql, (query) => (query.handler = handler));
  return Object.assign(guarded, {
    file(path: string, ...rest: unknown[]) {
      const query = sql.file(path, ...rest);
      query.handler = Object.assign(() => handleFile(path, query, handler), settings);
      return query;
    },
    notify: async (channel: string, payload: string) =>
      await guarded`select pg_notify(${channel}, ${String(payload)})`,
    begin: (...args: unknown[]) =>
      sql.begin(
        ...mapCallback(args, (work) => async (scoped) => {
          await pool.takeOver(scoped);
          const result = work(guardScope(scoped));
          return Array.isArray(result) ? Promise.all(result) : result;
        }),
      ),
    reserve() {
      const reserving = sql.reserve();
      const reserved = reserving.then((leased) => pool.takeOver(leased).then(() => leased));
      const signal = (given?: AbortSignal): unknown => {
        // The caller hears of a failure through the promise that is returned.
        reserving.signal(given).catch(() => undefined);
        return reserved;
      };
      return Object.assign(reserved, { cancel: reserving.cancel, signal });
    },
    listen: (...args: unknown[]) => sql.listen(...args.map(bindContext)),
    async subscribe(...args: unknown[]) {
      const subscription = await sql.subscribe(...args.map(bindContext));
      // It gives the instance that it replicates through, which takes queries whenever it is not streaming.
      replication ??= guardInstance(guard, postgres, subscription.sql);
      return { ...subscription, sql: replication };
    },
    end: (options?: { timeout?: number }) => pool.end(options),
    [Symbol.asyncDispose]: () => pool.end(),
  });
}

/** The `sql` of a transaction or a savepoint. Its queries are guarded by their lease. */
function guardScope(scoped: Sql): Sql {
  const nest = (args: unknown[]): unknown[] =>
    mapCallback(args, (work) => (inner) => work(guardScope(inner)));
  return Object.assign(copySql(scoped, forgiveRefusals), {
    savepoint: (...args: unknown[]) => scoped.savepoint(...nest(args)),
    begin: (...args: unknown[]) => scoped.begin(...nest(args)),
  });
}

/** It goes by the handler, which a query passes on to those that its `join` makes. */
function forgiveRefusals(made: Query): void {
  const { handler } = made;
  made.handler = Object.assign((query: Query) => {
    hideRefusal(query);
    handler(query);
  }, handler);
}

/** `begin` watches each query, and rolls back if one has failed, caught or not. A refusal has been undone already. */
function hideRefusal(query: Query): void {
  const watch = query.watch.bind(query);
  const reject = query.reject.bind(query);
  query.watch = (onResult, onError) => {
    query.watch = watch;
    query.reject = (error) => {
      if (!(error instanceof WritegateError)) void watch(onResult, onError);
      reject(error);
    };
    return Promise.resolve();
  };
}

/** An `sql` that is like another, except that `prepare` is given each query that it makes. */
function copySql(sql: Sql, prepare: (query: Query) => void): Sql {
  const preparing =
    (make: (...args: never[]) => unknown) =>
    (...args: never[]): unknown => {
      const made = make(...args);
      // The rest are identifiers and helpers, which cannot be run.
      if (made instanceof Promise) prepare(made as unknown as Query);
      return made;
    };
  const copy = Object.defineProperties(preparing(sql), Object.getOwnPropertyDescriptors(sql));
  const makers = { unsafe: preparing(sql.unsafe), file: preparing(sql.file), batch: preparing(sql.batch) };
  return Object.assign(copy, makers) as unknown as Sql;
}

/** postgres.js would read the file, and then go straight to its own pool. */
function handleFile(path: string, query: Query, handler: Handler): void {
  readFile(path, 'utf8', (error, text) => {
    if (error) return query.reject(error);
    query.strings = [text.replace(/^\ufeff/, '')];
    handler(query);
  });
}

/** The callback of `begin` or `savepoint` comes first or second. A savepoint may be a tagged template, and have none. */
function mapCallback(args: unknown[], map: (work: Callback) => Callback): unknown[] {
  if (Array.isArray(args[0])) return args;
  return args.map((each) => (typeof each === 'function' ? map(each as Callback) : each));
}

/** Listeners share a socket, and would all run in the context of whoever listened first. */
const bindContext = (given: unknown): unknown =>
  typeof given === 'function' ? AsyncLocalStorage.bind(given as () => unknown) : given;
