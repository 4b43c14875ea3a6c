import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { createDriver } from '../../lib/db/drivers/index.js';
import { isUrl, openDatabase } from '../../lib/db/open-database.js';
import { compile } from '../../lib/index.js';
import { draftObject } from '../../lib/draft/draft-object.js';
import { explainSetUp, findLayers, readDependencies } from '../data-layers.js';
import { command, type Common } from '../options.js';
import { print } from '../output.js';
import { CONFIG_FILES, loadConfig, invalidConfig } from '../project.js';
import { configSource, constantFor, FIRST_OBJECT, FIRST_SEED, objectSource } from '../templates.js';

interface Options extends Common {
  readonly fromTable?: string;
  readonly field?: string;
}

interface FirstObject {
  readonly name: string;
  readonly source: string;
  /** The functions that guard a driver of its table's database. */
  readonly guards: readonly string[];
}

const DEFAULT_DATABASE = 'writegate.sqlite';

async function draftFromTable(
  { fromTable, field, db }: Options,
  config: string | undefined,
): Promise<FirstObject> {
  const database = db ?? (config === undefined ? undefined : (await loadConfig({ config })).config.database);
  if (!database) throw invalidConfig('--from-table needs --db, the database that has the table.');
  if (typeof database === 'string' && !isUrl(database) && !existsSync(database))
    throw invalidConfig(`There is no database file ${database}.`);
  const { knex } = openDatabase(database);
  const { object } = compile(await draftObject(knex, fromTable!, field).finally(() => knex.destroy()));
  const guards = createDriver(knex, undefined).dialect.capture?.guards ?? [];
  return { name: object.name, source: objectSource(object), guards };
}

/** A URL may hold a password, which does not belong in a file that will be committed. */
function mayHoldPassword(database: string): boolean {
  if (!isUrl(database)) return false;
  return !URL.canParse(database) || /password/i.test(database) || new URL(database).password !== '';
}

/** The database as a config in this folder names it. Undefined leaves it to the environment. */
function nameDatabase(given: string | undefined, root: string): string | undefined {
  if (given === undefined) return DEFAULT_DATABASE;
  if (mayHoldPassword(given)) return undefined;
  return isUrl(given) ? given : relative(root, resolve(given));
}

function writeNewFiles(files: ReadonlyMap<string, string>): void {
  const taken = [...files.keys()].filter(existsSync);
  if (taken.length > 0)
    throw invalidConfig(`Nothing was written, since these exist already: ${taken.join(', ')}.`);
  for (const [file, text] of files) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
}

function listNextCommands({ db = DEFAULT_DATABASE, fromTable }: Options, needsCapture: boolean): string[] {
  if (fromTable !== undefined) return [needsCapture ? 'migrate --capture' : 'migrate', 'audit'];
  // `seed` makes the tables only in a SQLite file that it creates.
  return isUrl(db) || existsSync(db) ? ['lint', 'migrate', 'seed', 'serve'] : ['lint', 'seed', 'serve'];
}

async function initProject(options: Options): Promise<void> {
  const isDraft = options.fromTable !== undefined;
  const existing = (options.config === undefined ? CONFIG_FILES : [options.config]).find(existsSync);
  const configFile = existing ?? options.config ?? CONFIG_FILES[0]!;
  const root = dirname(configFile);
  const { name, source, guards } = isDraft
    ? await draftFromTable(options, existing)
    : { name: 'ticket', source: FIRST_OBJECT, guards: [] };
  const database = nameDatabase(options.db, root);

  const files = new Map([[join(root, 'objects', `${name}.ts`), source]]);
  if (!isDraft) files.set(join(root, 'seeds', 'ticket.yaml'), FIRST_SEED);
  if (!isDraft || !existing) files.set(configFile, configSource(name, database, !isDraft));
  writeNewFiles(files);

  const lines = [...files.keys()].map((file) => `Wrote ${file}`);
  if (existing) lines.push(`Add ${constantFor(name)} to the objects of ${existing}.`);
  else if (database === undefined) lines.push('Set DATABASE_URL to the URL of the database.');
  if (isDraft)
    lines.push('The draft allows every move between the states that were found. Take out the illegal ones.');
  const dependencies = readDependencies(configFile);
  const layers = findLayers(dependencies, guards);
  lines.push(
    'Next:',
    ...listNextCommands(options, layers.length > 0).map((next) => `  npx writegate ${next}`),
  );
  lines.push(...layers.flatMap((layer) => explainSetUp(layer, name, dependencies)));
  print(options, { files: [...files.keys()], layers: layers.map((layer) => layer.name) }, () => lines);
}

export function init(program: Command): void {
  command(program, 'init', 'write a config, a first object and a seed', 'database')
    .option('--from-table <table>', 'draft the object from an existing table')
    .option('--field <column>', "that table's state column, if it is not named like one")
    .action(initProject);
}
