import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import type { Knex } from 'knex';
import { createDriver } from '../../lib/db/drivers/index.js';
import { isUrl, openDatabase } from '../../lib/db/open-database.js';
import { draftTables, type Drafts } from '../../lib/draft/draft-tables.js';
import { fitToRows, type FindProblems } from '../../lib/draft/fit-to-rows.js';
import { createEngine } from '../../lib/index.js';
import { invalidInput } from '../../lib/schema/options.js';
import { explainSetUp, explainUnguarded, findLayers, readDependencies } from '../data-layers.js';
import { writeNewFiles } from '../new-files.js';
import { command, type Common } from '../options.js';
import { print, progress } from '../output.js';
import { CONFIG_FILES, loadConfig, invalidConfig } from '../project.js';
import {
  configSource,
  FIRST_OBJECT,
  FIRST_SEED,
  hasMachine,
  listConstants,
  objectSource,
} from '../templates.js';

interface Options extends Common {
  readonly fromTable?: readonly string[];
  readonly field?: readonly string[];
}

interface Drafted extends Drafts {
  /** The functions that guard a driver of the tables' database. */
  readonly guards: readonly string[];
}

const DEFAULT_DATABASE = 'writegate.sqlite';

const splitLists = (values: readonly string[] = []): string[] =>
  values.flatMap((value) => value.split(',').map((part) => part.trim())).filter((part) => part !== '');

function auditOn(knex: Knex): FindProblems {
  return async (objects, name) => {
    const engine = createEngine({ knex, objects });
    const onProgress = (rows: number): void => progress(`Trying the draft of ${name} on its rows: ${rows}`);
    try {
      return (await engine.audit(name, { onProgress })).problems;
    } finally {
      progress();
      await engine.close();
    }
  };
}

const describeSkipped = ({ skipped }: Drafts): string[] =>
  skipped.map(({ table, reason }) => `Skipped the table ${table}. ${reason}`);

async function draftFromTables(
  { fromTable, field, db }: Options,
  config: string | undefined,
): Promise<Drafted> {
  const tables = splitLists(fromTable);
  if (tables.length === 0) throw invalidInput('--from-table needs the name of a table.');
  const database = db ?? (config === undefined ? undefined : (await loadConfig({ config })).config.database);
  if (!database) throw invalidConfig('--from-table needs --db, the database that has the table.');
  if (typeof database === 'string' && !isUrl(database) && !existsSync(database))
    throw invalidConfig(`There is no database file ${database}.`);
  const { knex } = openDatabase(database);
  try {
    const found = await draftTables(knex, tables, splitLists(field));
    if (found.drafts.length === 0)
      throw invalidInput(['Nothing was written.', ...describeSkipped(found)].join('\n'));
    const guards = createDriver(knex, undefined).dialect.capture?.guards ?? [];
    return { ...found, drafts: await fitToRows(found.drafts, auditOn(knex)), guards };
  } finally {
    await knex.destroy();
  }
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

const objectFile = (configFile: string, name: string): string =>
  join(dirname(configFile), 'objects', `${name}.ts`);

const listWritten = (files: ReadonlyMap<string, string>): string[] =>
  [...files.keys()].map((file) => `Wrote ${file}`);

const listNext = (commands: readonly string[]): string[] => [
  'Next:',
  ...commands.map((next) => `  npx writegate ${next}`),
];

const SET_URL = 'Set DATABASE_URL to the URL of the database.';

function initExample(options: Options, configFile: string): void {
  if (options.field) throw invalidInput('--field goes with --from-table.');
  const root = dirname(configFile);
  const database = nameDatabase(options.db, root);
  const files = new Map([
    [objectFile(configFile, 'ticket'), FIRST_OBJECT],
    [join(root, 'seeds', 'ticket.yaml'), FIRST_SEED],
    [configFile, configSource(['ticket'], database, true)],
  ]);
  writeNewFiles(files);

  const { db = DEFAULT_DATABASE } = options;
  // `seed` makes the tables only in a SQLite file that it creates.
  const next = isUrl(db) || existsSync(db) ? ['lint', 'migrate', 'seed', 'serve'] : ['lint', 'seed', 'serve'];
  const lines = [...listWritten(files), ...(database === undefined ? [SET_URL] : []), ...listNext(next)];
  print(options, { files: [...files.keys()], layers: [] }, () => lines);
}

function describeDrafts(drafted: Drafts): string[] {
  const lines = describeSkipped(drafted);
  for (const { table, notes } of drafted.drafts) {
    if (notes.length > 0) lines.push(`${table}:`, ...notes.map((note) => `  ${note}`));
  }
  if (drafted.drafts.some(({ object }) => hasMachine(object)))
    lines.push('The draft allows every move between the states that were found. Take out the illegal ones.');
  return lines;
}

async function initFromTables(options: Options, configFile: string): Promise<void> {
  const hasConfig = existsSync(configFile);
  const drafted = await draftFromTables(options, hasConfig ? configFile : undefined);
  const { drafts, skipped, guards } = drafted;
  const names = drafts.map(({ object }) => object.name);
  const database = nameDatabase(options.db, dirname(configFile));
  const files = new Map(
    drafts.map(({ object }) => [objectFile(configFile, object.name), objectSource(object)]),
  );
  if (!hasConfig) files.set(configFile, configSource(names, database, false));
  writeNewFiles(files);

  const lines = listWritten(files);
  if (hasConfig) lines.push(`Add ${listConstants(names)} to the objects of ${configFile}.`);
  else if (database === undefined) lines.push(SET_URL);
  const dependencies = readDependencies(configFile);
  const layers = findLayers(dependencies, guards);
  lines.push(
    ...describeDrafts(drafted),
    ...listNext([layers.length > 0 ? 'migrate --capture' : 'migrate', 'audit']),
    ...layers.flatMap((layer) => explainSetUp(layer, names, dependencies)),
    ...explainUnguarded(dependencies, layers),
  );
  const notes = drafts.flatMap((draft) => draft.notes.map((message) => ({ table: draft.table, message })));
  print(
    options,
    { files: [...files.keys()], layers: layers.map(({ name }) => name), skipped, notes },
    () => lines,
  );
}

async function initProject(options: Options): Promise<void> {
  const configFile = options.config ?? CONFIG_FILES.find(existsSync) ?? CONFIG_FILES[0]!;
  if (options.fromTable === undefined) initExample(options, configFile);
  else await initFromTables(options, configFile);
}

export function init(program: Command): void {
  command(program, 'init', 'write a config, a first object and a seed', 'database')
    .option('--from-table <tables...>', 'draft objects from existing tables')
    .option('--field <columns...>', 'state columns that are not named like one, as column or table.column')
    .action(initProject);
}
