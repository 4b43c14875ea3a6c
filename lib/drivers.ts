import { guardOf, type CaptureGuard } from './adapters/drivers/capture-guard.js';
import { guardMysqlModule } from './adapters/drivers/mysql/guard.js';
import { guardPgModule } from './adapters/drivers/postgres/pg.js';
import { guardPostgresModule } from './adapters/drivers/postgres-js/guard.js';
import { createPrismaExtension, type PrismaExtension } from './adapters/drivers/prisma.js';
import { guardDatabase } from './adapters/drivers/sqlite/better-sqlite3.js';
import { giveWayInKysely, type KyselyDialect } from './adapters/drivers/sqlite/giving-way.js';
import type { NativeDatabase } from './adapters/drivers/sqlite/native.js';
import { guardAdapterFactory, isAdapterFactory } from './adapters/drivers/sqlite/prisma-adapter.js';
import { coreOf } from './pipeline/engine-core.js';
import { WritegateError } from './schema/errors.js';
import type { CheckedObject } from './schema/object.js';

/** An engine, whatever its objects. */
interface AnyEngine {
  readonly objects: readonly CheckedObject[];
}

function findGuard(engine: AnyEngine, caller: string): CaptureGuard {
  const guard = guardOf(coreOf(engine));
  const { guards } = guard.capture;
  if (guards.includes(caller)) return guard;
  throw new WritegateError(
    'INVALID_CONFIG',
    `${caller} is not for the engine's database. Use ${guards.join(' or ')}.`,
  );
}

/** The `pg` module, with a `Pool` and a `Client` whose writes to the engine's tables are judged. It needs capture. */
export function guardPg<M extends { Pool: unknown; Client: unknown }>(engine: AnyEngine, pg: M): M {
  return guardPgModule(findGuard(engine, 'guardPg'), pg) as M;
}

/** The `postgres` function of postgres.js, with instances whose writes to the engine's tables are judged. It needs capture. */
export function guardPostgres<F extends (...args: never[]) => unknown>(engine: AnyEngine, postgres: F): F {
  return guardPostgresModule(findGuard(engine, 'guardPostgres'), postgres) as F;
}

/**
 * Has the writes of a better-sqlite3 database to the engine's tables judged, and gives that same database. It takes
 * Prisma's adapter for better-sqlite3 too.
 */
export function guardSqlite<D extends object>(engine: AnyEngine, database: D): D {
  const guard = findGuard(engine, 'guardSqlite');
  if (isAdapterFactory(database)) guardAdapterFactory(guard, database);
  else guardDatabase(guard, database as NativeDatabase);
  return database;
}

/** For Kysely's `SqliteDialect` on a guarded database. Its transactions then take turns with the engine's writes. */
export function kyselyDialect<D extends KyselyDialect>(engine: AnyEngine, dialect: D): D {
  giveWayInKysely(findGuard(engine, 'guardSqlite').core.database, dialect);
  return dialect;
}

/** `mysql2` or `mysql2/promise`, with pools and connections whose writes to the engine's tables are judged. It needs capture. */
export function guardMysql<M extends { createPool: unknown; createConnection: unknown }>(
  engine: AnyEngine,
  mysql: M,
): M {
  return guardMysqlModule(findGuard(engine, 'guardMysql'), mysql) as M;
}

/** For `$extends`, on a client that has a guarded pool. It keeps each write's actor, and gives Writegate's own errors. */
export function prismaExtension(engine: AnyEngine): PrismaExtension {
  guardOf(coreOf(engine));
  return createPrismaExtension();
}
