import { guardOf } from './adapters/drivers/capture-guard.js';
import { guardPgModule } from './adapters/drivers/pg.js';
import { guardPostgresModule } from './adapters/drivers/postgres-js/guard.js';
import { createPrismaExtension, type PrismaExtension } from './adapters/drivers/prisma.js';
import { coreOf } from './pipeline/engine-core.js';
import type { CheckedObject } from './schema/object.js';

/** An engine, whatever its objects. */
interface AnyEngine {
  readonly objects: readonly CheckedObject[];
}

/** The `pg` module, with a `Pool` and a `Client` whose writes to the engine's tables are judged. It needs capture. */
export function guardPg<M extends { Pool: unknown; Client: unknown }>(engine: AnyEngine, pg: M): M {
  return guardPgModule(guardOf(coreOf(engine)), pg) as M;
}

/** The `postgres` function of postgres.js, with instances whose writes to the engine's tables are judged. It needs capture. */
export function guardPostgres<F extends (...args: never[]) => unknown>(engine: AnyEngine, postgres: F): F {
  return guardPostgresModule(guardOf(coreOf(engine)), postgres) as F;
}

/** For `$extends`, on a client that has a guarded pool. It keeps each write's actor, and gives Writegate's own errors. */
export function prismaExtension(engine: AnyEngine): PrismaExtension {
  guardOf(coreOf(engine));
  return createPrismaExtension();
}
