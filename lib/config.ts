import { ENGINE_OPTIONS, type EngineOptions } from './engine.js';
import type { ServerSettings } from './http/serve.js';
import { WritegateError } from './schema/errors.js';
import { Is, optionsChecker } from './schema/options.js';
import type { SeedDataset } from './schema/seed.js';

/** What the CLI works with. Paths are relative to the config's file. */
export interface Config extends Omit<EngineOptions, 'knex'> {
  /** Datasets, files and folders. */
  readonly seeds?: readonly (SeedDataset | string)[];
  /** Whether `writegate migrate` has the database enforce the machines too. */
  readonly triggers?: boolean;
  readonly http?: ServerSettings;
}

const checkConfig = optionsChecker<Config>(
  'the config',
  {
    ...ENGINE_OPTIONS,
    objects: Is.list,
    seeds: Is.list,
    triggers: Is.flag,
    http: Is.object,
  },
  'INVALID_CONFIG',
);
const checkServerSettings = optionsChecker<ServerSettings>(
  "the config's http",
  { authenticate: Is.callback, authorize: Is.callback, routes: Is.callback, panels: Is.list },
  'INVALID_CONFIG',
);

/** The default export of `writegate.config.ts`. */
export function defineConfig<const C extends Config>(config: C): C {
  const { objects, http } = checkConfig(config);
  if (!objects) throw new WritegateError('INVALID_CONFIG', 'config.objects is required.');
  checkServerSettings(http);
  return config;
}
