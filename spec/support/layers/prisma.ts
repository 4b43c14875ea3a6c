import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { PrismaPg } from '@prisma/adapter-pg';
import { prismaExtension } from 'writegate/drivers';
import { ROOT } from '../processes.js';

let generated;

/** Generates the client, which needs no download while there is no migration to run. */
export function loadPrisma() {
  generated ??= (() => {
    const env = { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: '/bin/true' };
    const cli = join(ROOT, 'node_modules/prisma/build/index.js');
    execFileSync(
      process.execPath,
      [cli, 'generate', '--schema', join(import.meta.dirname, 'schema.prisma')],
      { env },
    );
    return import('./prisma-client/client.js');
  })();
  return generated;
}

function callsOn(client) {
  return {
    client,
    insert: (table, rows) => client[table].createMany({ data: rows }),
    update: async (table, where, data) => (await client[table].updateMany({ where, data })).count,
    updateOne: (table, id, data) => client[table].update({ where: { id }, data }),
    upsert: (table, row) => client[table].upsert({ where: { id: row.id }, create: row, update: row }),
    delete: async (table, where) => (await client[table].deleteMany({ where })).count,
    get: (table, id) => client[table].findUnique({ where: { id } }),
    raw: (sql) => client.$executeRawUnsafe(sql),
  };
}

export async function connect(pg, url, engine) {
  const { PrismaClient } = await loadPrisma();
  const pool = new pg.Pool({ connectionString: url });
  const plain = new PrismaClient({ adapter: new PrismaPg(pool) });
  const client = engine ? plain.$extends(prismaExtension(engine)) : plain;
  return {
    ...callsOn(client),
    transaction: (work) =>
      client.$transaction((tx) => work(callsOn(tx)), { maxWait: 30_000, timeout: 30_000 }),
    close: () => client.$disconnect().then(() => pool.end()),
  };
}
