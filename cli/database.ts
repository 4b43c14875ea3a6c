import { existsSync } from 'node:fs';
import { isUrl, openDatabase } from '../lib/db/open-database.js';
import { createEngine, type Config, type Engine } from '../lib/index.js';
import type { Common } from './options.js';
import { warn } from './output.js';
import { loadConfig, invalidConfig } from './project.js';

/**
 * What to do about a SQLite file that is not there: refuse, create it, or use a database in memory in its place.
 * The new database gets its tables, unless it is to stay `empty`.
 */
type IfNew = 'refuse' | `${'create' | 'in-memory'}${'' | ' empty'}`;

/** Runs a command on the config's engine, and closes the database after it. */
export async function withEngine(
  options: Common,
  ifNew: IfNew,
  work: (engine: Engine, config: Config) => Promise<void>,
): Promise<void> {
  const { config } = await loadConfig(options);
  const { database: configured, seeds: _seeds, http: _http, triggers, ...rest } = config;
  const database = options.db ?? configured;
  if (!database) throw invalidConfig('No database is named. Set `database` in the config, or pass --db.');
  const isNew = typeof database === 'string' && !isUrl(database) && !existsSync(database);
  if (isNew && ifNew === 'refuse')
    throw invalidConfig(`There is no database file ${database}. Run \`writegate migrate\` to make it.`);

  const { knex } = openDatabase(isNew && ifNew.startsWith('in-memory') ? ':memory:' : database);
  try {
    const engine: Engine = createEngine({ logger: { warn }, ...rest, knex });
    // A file of our own making gets the journal under which readers and a writer do not block each other.
    if (isNew && ifNew.startsWith('create'))
      await knex.raw('pragma journal_mode = wal').catch(() => undefined);
    if (isNew && !ifNew.endsWith('empty')) await engine.sync({ triggers });
    await work(engine, config);
  } finally {
    // An instance from the config is ended too, or its pool would keep the process alive.
    await knex.destroy();
  }
}
