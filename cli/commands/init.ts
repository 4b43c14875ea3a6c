import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { compile } from '../../lib/index.js';
import { draftObject } from '../../lib/tables/draft-object.js';
import { connect } from '../database.js';
import { command, type Common } from '../options.js';
import { print } from '../output.js';
import { CONFIG_FILES, isUrl, loadConfig, wrongConfig } from '../project.js';
import { configSource, constantFor, FIRST_OBJECT, FIRST_SEED, objectSource } from '../templates.js';

interface Options extends Common {
  readonly fromTable?: string;
  readonly field?: string;
}

async function drafted(
  { fromTable, field, db }: Options,
  config: string | undefined,
): Promise<{ name: string; source: string }> {
  const database = db ?? (config === undefined ? undefined : (await loadConfig({ config })).config.database);
  if (!database) throw wrongConfig('--from-table needs --db, the database that has the table.');
  if (typeof database === 'string' && !isUrl(database) && !existsSync(database))
    throw wrongConfig(`There is no database file ${database}.`);
  const knex = await connect(database);
  const { object } = compile(await draftObject(knex, fromTable!, field).finally(() => knex.destroy()));
  return { name: object.name, source: objectSource(object) };
}

export function init(program: Command): void {
  command(program, 'init', 'write a config, a first object and a seed', 'database')
    .option('--from-table <table>', 'draft the object from an existing table')
    .option('--field <column>', "that table's state column, if it is not named like one")
    .action(async (options: Options) => {
      const { db = 'writegate.sqlite', fromTable } = options;
      const existing = (options.config === undefined ? CONFIG_FILES : [options.config]).find(existsSync);
      const configFile = existing ?? options.config ?? CONFIG_FILES[0]!;
      const root = dirname(configFile);
      const { name, source } =
        fromTable === undefined ? { name: 'ticket', source: FIRST_OBJECT } : await drafted(options, existing);
      // A URL may hold a password, which does not belong in a file that will be committed.
      const isSecret =
        isUrl(db) && (!URL.canParse(db) || /password/i.test(db) || new URL(db).password !== '');
      const database = isSecret
        ? undefined
        : isUrl(db)
          ? db
          : options.db === undefined
            ? db
            : relative(root, resolve(db));

      const files = new Map([[join(root, 'objects', `${name}.ts`), source]]);
      if (fromTable === undefined) files.set(join(root, 'seeds', 'ticket.yaml'), FIRST_SEED);
      if (fromTable === undefined || !existing)
        files.set(configFile, configSource(name, database, fromTable === undefined));
      const taken = [...files.keys()].filter(existsSync);
      if (taken.length > 0)
        throw wrongConfig(`Nothing was written, since these exist already: ${taken.join(', ')}.`);
      for (const [file, text] of files) {
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, text);
      }
      const steps =
        fromTable === undefined
          ? ['lint', ...(isUrl(db) || existsSync(db) ? ['migrate'] : []), 'seed', 'serve']
          : ['migrate', 'audit'];
      print(options, { files: [...files.keys()] }, () => [
        ...[...files.keys()].map((file) => `Wrote ${file}`),
        ...(existing
          ? [`Add ${constantFor(name)} to the objects of ${existing}.`]
          : isSecret
            ? ['Set DATABASE_URL to the URL of the database.']
            : []),
        ...(fromTable === undefined
          ? []
          : ['The draft allows every move between the states that were found. Take out the illegal ones.']),
        'Next:',
        ...steps.map((step) => `  npx writegate ${step}`),
      ]);
    });
}
