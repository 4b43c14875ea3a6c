import postgres from 'postgres';
import { guardPostgres } from 'writegate/drivers';

export const dialect = 'postgres';

export const layers = {
  async Drizzle(url, engine) {
    const { drizzle } = await import('drizzle-orm/postgres-js');
    const { ON_POSTGRES, useDrizzle } = await import('./drizzle.js');
    return useDrizzle(drizzle((engine ? guardPostgres(engine, postgres) : postgres)(url)), ON_POSTGRES);
  },
};
