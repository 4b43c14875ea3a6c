// The driver cannot wait for the engine with the event loop free, but a layer above it can. Unless it does so before each
// BEGIN, transactions that follow one another leave the engine no gap to write in.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from '../../../db/database.js';
import { invalidInput } from '../../../schema/options.js';
import type { NativeStatement } from './native.js';
import { isHeldByEngine } from './write-lock.js';

/** It is better-sqlite3's own default. */
export const PATIENCE_MS = 5000;

export async function waitWhile(mustWait: () => boolean): Promise<void> {
  const start = performance.now();
  while (mustWait() && performance.now() - start < PATIENCE_MS) await sleep(1);
}

/** Code inside the engine's transaction would be waiting for itself. */
export const isEngineWriting = (database: Database): boolean =>
  isHeldByEngine(database) && database.ambientScope() === undefined;

/** Waits for the engine's writes that are under way or waiting now. Later ones get the next gap, so neither side starves. */
export function giveWay(database: Database): Promise<void> {
  const { neighbours } = database;
  const earlier = new Set(neighbours.waitingWrites);
  const canGoAhead = (): boolean => !neighbours.hasTransaction() && !isHeldByEngine(database);
  return waitWhile(
    () => isEngineWriting(database) || (!earlier.isDisjointFrom(neighbours.waitingWrites) && canGoAhead()),
  );
}

/**
 * TypeORM awaits each statement before it runs it. So while the engine wants the lock, a BEGIN is a thenable, which
 * gives itself once the engine has had its turn. A caller that does not await it sees no difference.
 */
export function giveWayIfAwaited(database: Database, begin: NativeStatement): void {
  let hasWaited = false;
  const then = (resolve: (statement: NativeStatement) => void): Promise<void> =>
    giveWay(database).then(() => {
      hasWaited = true;
      resolve(begin);
      hasWaited = false;
    });
  const isWanted = (): boolean => database.neighbours.waitingWrites.size > 0 || isHeldByEngine(database);
  Object.defineProperty(begin, 'then', { get: () => (!hasWaited && isWanted() ? then : undefined) });
}

/** The part of Kysely's `Dialect` that is used. */
export interface KyselyDialect {
  createDriver(): { beginTransaction(...args: never[]): Promise<void> };
}

export function giveWayInKysely(database: Database, dialect: KyselyDialect): void {
  if (typeof dialect?.createDriver !== 'function')
    throw invalidInput(
      'kyselyDialect takes a dialect of Kysely, as `new SqliteDialect({ database })` gives it.',
    );
  const createDriver = dialect.createDriver.bind(dialect);
  dialect.createDriver = () => {
    const driver = createDriver();
    const begin = driver.beginTransaction.bind(driver);
    driver.beginTransaction = (...args) => giveWay(database).then(() => begin(...args));
    return driver;
  };
}
