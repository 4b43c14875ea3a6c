import mysql from 'mysql2';
import promised from 'mysql2/promise';
import { guardMysql } from 'writegate/drivers';

const guard = (engine, module) => (engine ? guardMysql(engine, module) : module);

export const dialect = 'mysql';

/** A guarded connection whose `query` answers as pg's does. */
export async function connect(url, engine) {
  const connection = await guardMysql(engine, promised).createConnection(url);
  return {
    query: async (sql) => ({ rowCount: (await connection.query(sql))[0].affectedRows }),
    end: () => connection.end(),
  };
}

export const layers = {
  async Drizzle(url, engine) {
    const { drizzle } = await import('drizzle-orm/mysql2');
    const { ON_MYSQL, useDrizzle } = await import('./drizzle.js');
    return useDrizzle(drizzle(guard(engine, promised).createPool(url)), ON_MYSQL);
  },
  async Kysely(url, engine) {
    const { MysqlDialect } = await import('kysely');
    const { useKysely } = await import('./kysely.js');
    return useKysely(new MysqlDialect({ pool: guard(engine, mysql).createPool(url) }));
  },
  async TypeORM(url, engine) {
    const { useTypeOrm } = await import('./typeorm.js');
    return useTypeOrm({ type: 'mysql', url, driver: guard(engine, mysql) });
  },
  async Sequelize(url, engine) {
    const { useSequelize } = await import('./sequelize.js');
    return useSequelize(url, guard(engine, mysql));
  },
};
