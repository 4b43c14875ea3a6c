import { AsyncResource } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';
import { noteLease } from '../../../db/layer-transactions.js';
import { WritegateError } from '../../../schema/errors.js';
import { invalidInput } from '../../../schema/options.js';
import type { CaptureGuard } from '../capture-guard.js';
import { guardConnection } from './connection.js';
import type { NativeConnection } from './native.js';

type Maker = (...args: unknown[]) => unknown;

interface NativePool extends EventEmitter {
  getConnection(callback: Maker): unknown;
  promise: Maker;
}

interface PromisePool {
  getConnection(): Promise<{ readonly connection: object }>;
}

/** What `mysql2` and `mysql2/promise` have that gives a connection or a pool. */
const MAKERS = [
  'createConnection',
  'connect',
  'createPool',
  'createConnectionPromise',
  'createPoolPromise',
  'Connection',
  'Pool',
];
const CLUSTER_MAKERS = ['createPoolCluster', 'createPoolClusterPromise', 'PoolCluster'];

const guarded = new WeakSet<object>();

/** A copy of either module whose connections and pools are guarded. They are instances of mysql2's own classes. */
export function guardMysqlModule(guard: CaptureGuard, mysql: Record<string, unknown>): unknown {
  if (typeof mysql?.createPool !== 'function' || typeof mysql.createConnection !== 'function')
    throw invalidInput("guardMysql takes the mysql2 module, as in import mysql from 'mysql2/promise'.");
  const copy = { ...mysql };
  for (const name of MAKERS) {
    if (typeof mysql[name] !== 'function') continue;
    copy[name] = new Proxy(mysql[name] as Maker, {
      apply: (make, self, args) => guardMade(guard, Reflect.apply(make, self, args)),
      construct: (Made, args, target) => guardMade(guard, Reflect.construct(Made, args, target)) as object,
    });
  }
  for (const name of CLUSTER_MAKERS) if (name in mysql) copy[name] = refuseCluster;
  if (copy.default) copy.default = copy;
  return copy;
}

function refuseCluster(): never {
  throw new WritegateError(
    'INVALID_CONFIG',
    'A pool cluster cannot be guarded. Make a guarded pool for each server.',
  );
}

function guardMade(guard: CaptureGuard, made: unknown): unknown {
  const given = made as Partial<PromiseLike<unknown>> & { pool?: object; connection?: object };
  if (given.then) return given.then((connection) => guardMade(guard, connection));
  // The promise API wraps the other.
  const native = given.pool ?? given.connection ?? given;
  if (given.pool && 'getConnection' in given) followLeases(given as PromisePool);
  if (guarded.has(native)) return made;
  guarded.add(native);
  if ('getConnection' in native) guardPool(guard, native as NativePool);
  else guardConnection(guard, native as NativeConnection);
  return made;
}

/** A pool of the promise API wraps a connection anew each time that it gives it out. */
function followLeases(pool: PromisePool): void {
  const getConnection = pool.getConnection.bind(pool);
  pool.getConnection = () =>
    getConnection().then((lease) => {
      noteLease(lease.connection, lease);
      return lease;
    });
}

function guardPool(guard: CaptureGuard, pool: NativePool): void {
  const { emit, getConnection, promise } = Object.getPrototypeOf(pool) as Record<
    'emit' | 'getConnection' | 'promise',
    Maker
  >;
  pool.promise = (...args) => guardMade(guard, promise.apply(pool, args));
  // A listener of ours could be removed, or have one of the user's put ahead of it.
  pool.emit = (event, ...args: unknown[]) => {
    if (event === 'connection') guardMade(guard, args[0]);
    return emit.call(pool, event, ...args) as boolean;
  };
  // The pool would call back in the context of whoever freed a connection, and that is another actor's.
  pool.getConnection = (callback) => {
    const context = new AsyncResource('writegate');
    return getConnection.call(pool, (...args: unknown[]) =>
      context.runInAsyncScope(callback, undefined, ...args),
    );
  };
}
