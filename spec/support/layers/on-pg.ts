import pg from 'pg';
import { guardPg } from 'writegate/drivers';

const moduleFor = (engine) => (engine ? guardPg(engine, pg) : pg);
const poolFor = (url, engine) => new (moduleFor(engine).Pool)({ connectionString: url });

export const dialect = 'postgres';

export async function connect(url, engine) {
  const client = new (guardPg(engine, pg).Client)(url);
  await client.connect();
  return client;
}

export const layers = {
  async Prisma(url, engine) {
    const { PrismaPg } = await import('@prisma/adapter-pg');
    const { usePrisma } = await import('./prisma.js');
    return usePrisma(new PrismaPg(poolFor(url, engine), { disposeExternalPool: true }), engine);
  },
  async Drizzle(url, engine) {
    const { drizzle } = await import('drizzle-orm/node-postgres');
    const { ON_POSTGRES, useDrizzle } = await import('./drizzle.js');
    return useDrizzle(drizzle(poolFor(url, engine)), ON_POSTGRES);
  },
  async Kysely(url, engine) {
    const { PostgresDialect } = await import('kysely');
    const { useKysely } = await import('./kysely.js');
    return useKysely(new PostgresDialect({ pool: poolFor(url, engine) }));
  },
  async TypeORM(url, engine) {
    const { useTypeOrm } = await import('./typeorm.js');
    return useTypeOrm({ type: 'postgres', url, driver: moduleFor(engine) });
  },
  async Sequelize(url, engine) {
    const { useSequelize } = await import('./sequelize.js');
    return useSequelize(url, moduleFor(engine));
  },
};
