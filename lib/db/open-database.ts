// Reads the `database` of an engine's options or of the CLI's config.
// knex is imported here and now, since an engine is made synchronously and Jest cannot compile `import.meta`.
import { existsSync } from 'node:fs';
import createKnex, { type Knex } from 'knex';
import { messageOf, WritegateError } from '../schema/errors.js';
import { isRow } from '../schema/row.js';
import { configuredFile } from './drivers/knex-pool.js';

/** A SQLite file, a `postgres://` or `mysql://` URL, a knex config or a knex instance. */
export type DatabaseOption = string | Knex.Config | Knex;

export interface OpenDatabase {
  readonly knex: Knex;
  /** Ends the pool, unless that is the caller's. It may be called twice. */
  readonly close: () => Promise<void>;
}

const CLIENTS = new Map([
  ['postgres', 'pg'],
  ['postgresql', 'pg'],
  ['mysql', 'mysql2'],
  ['mariadb', 'mysql2'],
]);

/** knex logs to stdout, which may be for results, and only repeats what it then throws. */
const QUIET = { warn: () => undefined, error: () => undefined };

// No message here shows what was given, since that may hold a password.
const invalidConfig = (message: string): WritegateError => new WritegateError('INVALID_CONFIG', message);

/** A URL of any kind counts, such as `jdbc:mysql://`, so that none is taken for the name of a file and shown. */
export const isUrl = (database: string): boolean => /[a-z\d]{2}:\/\//i.test(database);

/** The database that an engine's options name, in one of their two ways. */
export function chooseDatabase({ knex, database }: { knex?: Knex; database?: DatabaseOption }): OpenDatabase {
  if (knex !== undefined && database !== undefined) throw invalidConfig('Pass database or knex, not both.');
  if (database !== undefined) return openDatabase(database);
  if (knex !== undefined) return borrow(knex);
  throw invalidConfig(
    'No database is named. Pass database (a SQLite file, a URL or a knex config), or knex (an instance).',
  );
}

/** No connection is made until one is needed. */
export function openDatabase(database: DatabaseOption): OpenDatabase {
  if (typeof database === 'function') return borrow(database);
  const knex = createPool(toKnexConfig(database));
  let closing: Promise<void> | undefined;
  return { knex, close: () => (closing ??= knex.destroy()) };
}

/** An empty database in memory, in place of a SQLite file that is not there and that connecting would create. */
export function openStandIn(knex: Knex): OpenDatabase | undefined {
  const file = configuredFile(knex);
  if (!file || /^(:memory:$|file:)/.test(file) || existsSync(file)) return undefined;
  const { config } = knex.client as Knex.Client;
  return openDatabase({ ...config, connection: { filename: ':memory:' }, pool: undefined });
}

function borrow(knex: Knex): OpenDatabase {
  return { knex, close: () => Promise.resolve() };
}

function toKnexConfig(database: unknown): Knex.Config {
  if (isRow(database) && (database.client ?? database.dialect)) return database;
  if (typeof database !== 'string' || database === '') {
    throw invalidConfig(
      'The database must be the name of a SQLite file, a URL as text, or a knex config that has a client.',
    );
  }
  if (!isUrl(database)) {
    return { client: 'better-sqlite3', connection: { filename: database }, useNullAsDefault: true };
  }
  const client = CLIENTS.get(database.slice(0, database.indexOf(':')).toLowerCase());
  if (!client) throw invalidConfig('The database must be a SQLite file, or a postgres:// or mysql:// URL.');
  // knex would drop a URL that it cannot parse, and the driver would connect to its default server.
  if (!URL.canParse(database)) {
    throw invalidConfig(
      "The database's URL is not valid. Percent-encode any of # / ? in its user name and password.",
    );
  }
  return { client, connection: database };
}

function createPool(config: Knex.Config): Knex {
  try {
    return createKnex({ log: QUIET, ...config });
  } catch (error) {
    throw invalidConfig(`The database cannot be opened: ${explainFailure(messageOf(error))}`);
  }
}

function explainFailure(message: string): string {
  const driver = /npm install (\S+)/.exec(message)?.[1];
  if (driver && message.includes(`Cannot find module '${driver}'`)) {
    return `the package ${driver} is not installed. Run \`npm install ${driver}\`.`;
  }
  const [reason] = message.split('\nRequire stack');
  return reason!.replaceAll('\n', ' ').replaceAll(/:\/\/\S+/g, '://…');
}
