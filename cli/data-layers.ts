// The lines that put a guarded driver under the data layer that a project uses.
import { readFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { pathToFileURL } from 'node:url';
import { importLine, listConstants } from './templates.js';

interface Driver {
  /** Its package. */
  readonly name: string;
  readonly guard: string;
  /** What it is imported as, if not by its name. */
  readonly binding?: string;
}

export interface DataLayer {
  readonly name: string;
  /** A project that depends on any of these uses the layer. */
  readonly packages: readonly string[];
  /** What its lines import, besides the layer itself and the engine's driver. */
  readonly needs?: readonly string[];
  /** What its lines take from `writegate/drivers`, besides the driver's guard. */
  readonly helpers?: readonly string[];
  /** It is `pg`, unless this says otherwise. */
  readonly driver?: Driver;
  /** Its page of the manual, if that is not named after it. */
  readonly page?: string;
  readonly imports: readonly string[];
  readonly lines: readonly string[];
}

const POOL = 'const pool = new (guardPg(engine, pg).Pool)({ connectionString: url });';

const PG: Driver = { name: 'pg', guard: 'guardPg' };
const POSTGRES_JS = { name: 'postgres', guard: 'guardPostgres' };
const SQL = 'const sql = guardPostgres(engine, postgres)(url);';

const LAYERS: readonly DataLayer[] = [
  {
    name: 'Prisma',
    packages: ['@prisma/client', 'prisma'],
    needs: ['@prisma/adapter-pg'],
    helpers: ['prismaExtension'],
    imports: [
      "import { PrismaPg } from '@prisma/adapter-pg';",
      "import { PrismaClient } from './generated/client.js'; // wherever yours is generated",
    ],
    lines: [
      POOL,
      'const prisma = new PrismaClient({ adapter: new PrismaPg(pool) }).$extends(prismaExtension(engine));',
    ],
  },
  {
    name: 'Drizzle',
    packages: ['drizzle-orm'],
    imports: ["import { drizzle } from 'drizzle-orm/node-postgres';"],
    lines: [POOL, 'const db = drizzle(pool);'],
  },
  {
    name: 'Kysely',
    packages: ['kysely'],
    imports: ["import { Kysely, PostgresDialect } from 'kysely';"],
    lines: [POOL, 'const db = new Kysely({ dialect: new PostgresDialect({ pool }) });'],
  },
  {
    name: 'TypeORM',
    packages: ['typeorm'],
    imports: ["import { DataSource } from 'typeorm';"],
    lines: [
      "const source = new DataSource({ type: 'postgres', url, driver: guardPg(engine, pg) }); // and your entities",
    ],
  },
  {
    name: 'Sequelize',
    packages: ['sequelize'],
    imports: ["import { Sequelize } from 'sequelize';"],
    lines: ['const sequelize = new Sequelize(url, { dialectModule: guardPg(engine, pg) });'],
  },
];

const ON_POSTGRES_JS: DataLayer = {
  name: 'postgres.js',
  packages: ['postgres'],
  driver: POSTGRES_JS,
  page: 'postgres-js',
  imports: [],
  lines: [SQL],
};

const DRIZZLE_ON_POSTGRES_JS: DataLayer = {
  name: 'Drizzle',
  packages: ['drizzle-orm'],
  driver: POSTGRES_JS,
  imports: ["import { drizzle } from 'drizzle-orm/postgres-js';"],
  lines: [SQL, 'const db = drizzle(sql);'],
};

const SQLITE = {
  driver: { name: 'better-sqlite3', guard: 'guardSqlite', binding: 'Database' },
  page: 'better-sqlite3',
};

const ON_SQLITE: readonly DataLayer[] = [
  {
    name: 'Prisma',
    ...SQLITE,
    packages: ['@prisma/client', 'prisma'],
    needs: ['@prisma/adapter-better-sqlite3'],
    helpers: ['prismaExtension'],
    imports: [
      "import { PrismaBetterSqlite3 } from '@prisma/adapter-better-sqlite3';",
      "import { PrismaClient } from './generated/client.js'; // wherever yours is generated",
    ],
    lines: [
      'const adapter = guardSqlite(engine, new PrismaBetterSqlite3({ url }));',
      'const prisma = new PrismaClient({ adapter }).$extends(prismaExtension(engine));',
    ],
  },
  {
    name: 'Drizzle',
    ...SQLITE,
    packages: ['drizzle-orm'],
    imports: ["import { drizzle } from 'drizzle-orm/better-sqlite3';"],
    lines: ['const db = drizzle(guardSqlite(engine, new Database(url)));'],
  },
  {
    name: 'Kysely',
    ...SQLITE,
    packages: ['kysely'],
    helpers: ['kyselyDialect'],
    imports: ["import { Kysely, SqliteDialect } from 'kysely';"],
    lines: [
      'const database = guardSqlite(engine, new Database(url));',
      'const db = new Kysely({ dialect: kyselyDialect(engine, new SqliteDialect({ database })) });',
    ],
  },
  {
    name: 'TypeORM',
    ...SQLITE,
    packages: ['typeorm'],
    imports: ["import { DataSource } from 'typeorm';"],
    lines: [
      'const prepareDatabase = (database: object) => void guardSqlite(engine, database);',
      "const source = new DataSource({ type: 'better-sqlite3', database: url, prepareDatabase }); // and your entities",
    ],
  },
];

const MYSQL = { driver: { name: 'mysql2', guard: 'guardMysql', binding: 'mysql' }, page: 'mysql2' };
const MYSQL_POOL = 'const pool = guardMysql(engine, mysql).createPool(url);';

const ON_MYSQL: readonly DataLayer[] = [
  {
    name: 'Drizzle',
    ...MYSQL,
    packages: ['drizzle-orm'],
    imports: ["import { drizzle } from 'drizzle-orm/mysql2';"],
    lines: [MYSQL_POOL, 'const db = drizzle(pool);'],
  },
  {
    name: 'Kysely',
    ...MYSQL,
    packages: ['kysely'],
    imports: ["import { Kysely, MysqlDialect } from 'kysely';"],
    lines: [MYSQL_POOL, 'const db = new Kysely({ dialect: new MysqlDialect({ pool }) });'],
  },
  {
    name: 'TypeORM',
    ...MYSQL,
    packages: ['typeorm'],
    imports: ["import { DataSource } from 'typeorm';"],
    lines: [
      "const source = new DataSource({ type: 'mysql', url, driver: guardMysql(engine, mysql) }); // and your entities",
    ],
  },
  {
    name: 'Sequelize',
    ...MYSQL,
    packages: ['sequelize'],
    imports: ["import { Sequelize } from 'sequelize';"],
    lines: ['const sequelize = new Sequelize(url, { dialectModule: guardMysql(engine, mysql) });'],
  },
];

/** The packages that the `package.json` nearest to a file depends on. */
export function readDependencies(file: string): string[] {
  try {
    const text = readFileSync(findPackageJSON(pathToFileURL(file))!, 'utf8');
    const { dependencies, devDependencies } = JSON.parse(text) as Record<string, object | undefined>;
    return Object.keys({ ...dependencies, ...devDependencies });
  } catch {
    // They are wanted only for advice, so a package.json that is missing or broken fails nothing.
    return [];
  }
}

/** `guards` are the functions that guard a driver of the project's database. */
export function findLayers(dependencies: readonly string[], guards: readonly string[]): DataLayer[] {
  const isUsed = ({ packages }: DataLayer): boolean => packages.some((name) => dependencies.includes(name));
  const isOffered = (layer: DataLayer): boolean =>
    isUsed(layer) && guards.includes((layer.driver ?? PG).guard);
  const layers = [...LAYERS, ...ON_SQLITE, ...ON_MYSQL].filter(isOffered);
  if (!isOffered(ON_POSTGRES_JS)) return layers;
  // The engine needs pg for itself, so a project that has both drivers is taken to write through postgres.js.
  const layer = isUsed(DRIZZLE_ON_POSTGRES_JS) ? DRIZZLE_ON_POSTGRES_JS : ON_POSTGRES_JS;
  return [...layers.filter(({ name }) => name !== layer.name), layer];
}

/** Advice for each layer that the project uses, and that is not among those which can be `guarded` on its database. */
export function explainUnguarded(dependencies: readonly string[], guarded: readonly DataLayer[]): string[] {
  return LAYERS.filter(({ packages }) => packages.some((name) => dependencies.includes(name)))
    .filter(({ name }) => !guarded.some((layer) => layer.name === name))
    .flatMap(({ name }) => [
      '',
      `${name}'s driver for this database cannot be guarded. Use wrap, as node_modules/writegate/docs/adopting.md shows.`,
    ]);
}

export function explainSetUp(
  layer: DataLayer,
  objects: readonly string[],
  dependencies: readonly string[],
): string[] {
  const driver = layer.driver ?? PG;
  const { binding = driver.name } = driver;
  const isImported = layer.lines.some((line) => new RegExp(`\\b${binding}\\b`).test(line));
  const enginesDriver = driver === POSTGRES_JS ? PG : driver;
  const missing = [enginesDriver.name, ...(layer.needs ?? [])].filter((name) => !dependencies.includes(name));
  const source = [
    ...layer.imports,
    ...(isImported ? [`import ${binding} from '${driver.name}';`] : []),
    "import { createEngine } from 'writegate';",
    `import { ${[driver.guard, ...(layer.helpers ?? [])].join(', ')} } from 'writegate/drivers';`,
    ...objects.map(importLine),
    'const url = process.env.DATABASE_URL!;',
    `const engine = createEngine({ database: url, objects: [${listConstants(objects)}] });`,
    ...layer.lines,
  ];
  const install = missing.length > 0 ? `install ${missing.join(' and ')}, and ` : '';
  return [
    '',
    `To have ${layer.name}'s writes checked, ${install}set it up like this:`,
    ...source.map((line) => `  ${line}`),
    `Then read node_modules/writegate/docs/${layer.page ?? layer.name.toLowerCase()}.md, before you next change a table.`,
  ];
}
