import type { Knex } from 'knex';
import { ENGINE_OPTIONS, type EngineOptions } from './engine.js';
import type { ServerSettings } from './http/serve.js';
import type { SeedDataset } from './schema/seed.js';
import { assertFits, freeKeys, keysShape } from './schema/shape.js';
import { Type } from '@sinclair/typebox';

/** What the CLI works with. Paths are relative to the config's file. */
export interface Config extends Omit<EngineOptions, 'knex'> {
  /** A SQLite file, a `postgres://` or `mysql://` URL, a knex config or a knex instance. */
  readonly database?: string | Knex.Config | Knex;
  /** Datasets, files and folders. */
  readonly seeds?: readonly (SeedDataset | string)[];
  /** Whether `writegate migrate` has the database enforce the machines too. */
  readonly triggers?: boolean;
  readonly http?: ServerSettings;
}

const List = Type.Array(Type.Unknown());
const OPTIONAL_KEYS = Object.keys(ENGINE_OPTIONS).filter((key) => key !== 'objects');
const ConfigShape = keysShape(
  { objects: List },
  {
    ...freeKeys([...OPTIONAL_KEYS, 'database'].join(' ')),
    seeds: List,
    triggers: Type.Boolean(),
    http: keysShape({}, freeKeys('authenticate authorize routes panels')),
  },
);

/** The default export of `writegate.config.ts`. */
export function defineConfig<const C extends Config>(config: C): C {
  assertFits(ConfigShape, config, 'config', 'INVALID_CONFIG');
  return config;
}
