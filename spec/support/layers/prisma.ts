import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { prismaExtension } from 'writegate/drivers';
import { ROOT } from '../processes.js';

let isGenerated = false;

/** Generates the client, and gives its folder. */
export function generatePrisma() {
  if (!isGenerated) {
    // Prisma would download its migration engine, which this does not use, unless it is named some file in its place.
    const env = { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
    const cli = join(ROOT, 'node_modules/prisma/build/index.js');
    const schema = join(import.meta.dirname, 'schema.prisma');
    execFileSync(process.execPath, [cli, 'generate', '--schema', schema], { env, stdio: 'pipe' });
    isGenerated = true;
  }
  return join(import.meta.dirname, 'prisma-client');
}

export function loadPrisma() {
  generatePrisma();
  return import('./prisma-client/client.js');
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

export async function usePrisma(adapter, engine) {
  const { PrismaClient } = await loadPrisma();
  const plain = new PrismaClient({ adapter });
  const client = engine ? plain.$extends(prismaExtension(engine)) : plain;
  return {
    ...callsOn(client),
    transaction: (work) =>
      client.$transaction((tx) => work(callsOn(tx)), { maxWait: 30_000, timeout: 30_000 }),
    close: () => client.$disconnect(),
  };
}
