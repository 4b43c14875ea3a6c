// Fails unless each test server answers.
import { Redis } from 'ioredis';
import knex from 'knex';

const { WRITEGATE_TEST_PG, WRITEGATE_TEST_MYSQL, WRITEGATE_TEST_REDIS } = process.env;

for (const [client, connection] of Object.entries({ pg: WRITEGATE_TEST_PG, mysql2: WRITEGATE_TEST_MYSQL })) {
  const db = knex({ client, connection });
  await db.raw('select 1').finally(() => db.destroy());
}
const redis = new Redis(WRITEGATE_TEST_REDIS, { lazyConnect: true, retryStrategy: () => null });
await redis.connect();
await redis.quit();
