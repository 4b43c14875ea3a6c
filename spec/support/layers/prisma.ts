import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { prismaExtension } from 'writegate/drivers';
import { ROOT } from '../processes.js';

const generated = new Set();

/** Generates the client, and gives its folder. */
export function generatePrisma(provider = 'postgresql') {
  const home = join(import.meta.dirname, 'prisma-client', provider);
  if (!generated.has(provider)) {
    // Prisma would download its migration engine, which this does not use, unless it is named some file in its place.
    const env = { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
    const cli = join(ROOT, 'node_modules/prisma/build/index.js');
    const schema = join(home, 'schema.prisma');
    const source = readFileSync(join(import.meta.dirname, 'schema.prisma'), 'utf8');
    mkdirSync(home, { recursive: true });
    writeFileSync(schema, source.replace('postgresql', provider));
    execFileSync(process.execPath, [cli, 'generate', '--schema', schema], { env, stdio: 'pipe' });
    generated.add(provider);
  }
  return join(home, 'client');
}

export function loadPrisma(provider) {
  return import(join(generatePrisma(provider), 'client.js'));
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
  const { PrismaClient } = await loadPrisma(adapter.provider === 'sqlite' ? 'sqlite' : 'postgresql');
  const plain = new PrismaClient({ adapter });
  const client = engine ? plain.$extends(prismaExtension(engine)) : plain;
  return {
    ...callsOn(client),
    transaction: (work) =>
      client.$transaction((tx) => work(callsOn(tx)), { maxWait: 30_000, timeout: 30_000 }),
    close: () => client.$disconnect(),
  };
}
