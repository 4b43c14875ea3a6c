import { existsSync, readFileSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { defineConfig, type Config } from '../lib/config.js';
import * as core from '../lib/core.js';
import { isUrl } from '../lib/db/open-database.js';
import { importModule, providedModules, readDocument } from '../lib/files/documents.js';
import { filesAt } from '../lib/files/seed-files.js';
import * as writegate from '../lib/index.js';
import type { Origin } from '../lib/lint/findings.js';
import { Project } from '../lib/automation/project.js';
import { messageOf, SchemaError, WritegateError } from '../lib/schema/errors.js';
import type { CheckedObject, ObjectDefinition } from '../lib/schema/object.js';
import { isRow } from '../lib/schema/row.js';
import type { Common } from './options.js';

// A user's files get the very modules that are running, so that there is one of each class.
Object.assign(providedModules, { writegate, 'writegate/core': core });

/** A config, with its paths made relative to where the command runs. */
export interface Loaded {
  readonly config: Config;
  readonly file: string | undefined;
  readonly origins: Map<unknown, Origin>;
}

export const CONFIG_FILES = ['ts', 'js', 'mjs'].map((extension) => `writegate.config.${extension}`);

export const invalidConfig = (message: string): WritegateError =>
  new WritegateError('INVALID_CONFIG', message);

/** Says which file a fault of loading is in. */
async function blameFile<T>(file: string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof SchemaError) throw Object.assign(error, { details: { file } });
    const message = messageOf(error);
    if (message.startsWith(file)) throw invalidConfig(message);
    throw invalidConfig(`${file}: ${message.split('\nRequire stack')[0]}`);
  }
}

async function loadSchemas(paths: readonly string[]): Promise<Loaded> {
  const origins = new Map<unknown, Origin>();
  const isObject = (value: unknown): boolean => isRow(value) && 'fields' in value && 'name' in value;
  for (const path of paths) {
    for (const file of await blameFile(path, filesAt(path))) {
      // A folder may hold scripts and data too, and loading a script would run it.
      if (file !== path && !/\bfields["']?\s*[:,]/.test(readFileSync(file, 'utf8'))) continue;
      const { values, locate } = await blameFile(file, readDocument(file, isObject));
      for (const { value, path: at } of values)
        if (!origins.has(value)) origins.set(value, { file, path: at, locate });
    }
  }
  if (origins.size === 0) throw invalidConfig(`No object is declared in ${paths.join(', ')}.`);
  return { config: { objects: [...origins.keys()] as ObjectDefinition[] }, file: undefined, origins };
}

export async function loadConfig({
  config: given,
  schema,
}: Pick<Common, 'config' | 'schema'>): Promise<Loaded> {
  if (schema && given !== undefined) throw invalidConfig('Pass --config or --schema, not both.');
  if (schema) return loadSchemas(schema);
  const file = (given === undefined ? CONFIG_FILES : [given]).find(existsSync);
  if (file === undefined)
    throw invalidConfig(
      given === undefined
        ? 'There is no writegate.config.ts here. Run `writegate init`, or pass --config or --schema.'
        : `There is no file ${given}.`,
    );
  const exported = await blameFile(file, importModule(file));
  const config = await blameFile(
    file,
    Promise.resolve((exported.default ?? { ...exported }) as Config).then(defineConfig),
  );
  const relativeToConfig = <T>(path: T | string): T | string =>
    typeof path !== 'string' || isAbsolute(path) || isUrl(path) || path === ':memory:'
      ? path
      : join(dirname(file), path);
  return {
    config: {
      ...config,
      database: relativeToConfig(config.database),
      seeds: config.seeds?.map(relativeToConfig),
    },
    file,
    origins: new Map(),
  };
}

/** The objects of a config, by name, with what their lifecycles add. */
export async function loadObjects(options: Common): Promise<Map<string, CheckedObject>> {
  const { objects } = new Project((await loadConfig(options)).config);
  return new Map([...objects].map(([name, { object }]) => [name, object]));
}
