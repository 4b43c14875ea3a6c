import Database from 'better-sqlite3';
import { guardSqlite, kyselyDialect } from 'writegate/drivers';

const guard = (engine, database) => (engine ? guardSqlite(engine, database) : database);

export const dialect = 'sqlite';

/** One guarded connection, which is called as pg's client is. */
export function connect(url, engine) {
  const database = guardSqlite(engine, new Database(url));
  return {
    query: async (sql) => ({ rowCount: database.prepare(sql).run().changes }),
    end: () => database.close(),
  };
}

/** Runs transactions one after another, as a layer's user must where the layer has one connection and no queue. */
function withQueue(layer) {
  let last = Promise.resolve();
  const transaction = (work) => {
    const next = last.then(() => layer.transaction(work));
    last = next.catch(() => undefined);
    return next;
  };
  return { ...layer, transaction };
}

export const layers = {
  async Prisma(url, engine) {
    const { PrismaBetterSqlite3 } = await import('@prisma/adapter-better-sqlite3');
    const { usePrisma } = await import('./prisma.js');
    return usePrisma(guard(engine, new PrismaBetterSqlite3({ url })), engine);
  },
  async Drizzle(url, engine) {
    const { drizzle } = await import('drizzle-orm/better-sqlite3');
    const { ON_SQLITE, useDrizzle } = await import('./drizzle.js');
    const client = drizzle(guard(engine, new Database(url)));
    const layer = useDrizzle(client, ON_SQLITE);
    // Drizzle's own transaction takes no asynchronous work here, so these are begun by hand.
    async function transaction(work) {
      client.run('begin');
      try {
        const result = await work(layer);
        client.run('commit');
        return result;
      } catch (error) {
        client.run('rollback');
        throw error;
      }
    }
    return withQueue({ ...layer, transaction, close: () => client.$client.close() });
  },
  async Kysely(url, engine) {
    const { SqliteDialect } = await import('kysely');
    const { useKysely } = await import('./kysely.js');
    const dialect = new SqliteDialect({ database: guard(engine, new Database(url)) });
    return useKysely(engine ? kyselyDialect(engine, dialect) : dialect);
  },
  async TypeORM(url, engine) {
    const { useTypeOrm } = await import('./typeorm.js');
    const prepareDatabase = (database) => guard(engine, database);
    return withQueue(await useTypeOrm({ type: 'better-sqlite3', database: url, prepareDatabase }));
  },
};
