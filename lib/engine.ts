import type { Knex } from 'knex';
import { blockingMachines } from './rules/machines.js';
import { WritegateError } from './schema/errors.js';
import type { CheckedObject, ObjectDefinition } from './schema/object.js';
import { Store } from './store/store.js';
import { sync, type SyncOptions } from './store/sync.js';
import { recordsOf, type Records } from './write/records.js';
import { targetsOf } from './write/target.js';
import { safeLogger, type Logger } from './write/warnings.js';
import { Writer } from './write/writer.js';

export interface EngineOptions<O extends ObjectDefinition = ObjectDefinition> {
  readonly knex: Knex;
  readonly objects: readonly O[];
  readonly logger?: Logger;
  /** Gives the present. */
  readonly clock?: () => Date | number;
  /** Set it to false behind a PostgreSQL pooler that cannot carry named statements. */
  readonly preparedStatements?: boolean;
}

export interface Engine<O extends ObjectDefinition = ObjectDefinition> extends Records<O> {
  /** The registered objects. */
  readonly objects: readonly CheckedObject[];
  /** Creates missing tables, columns and indexes, and gives the statements that it ran. */
  sync(options?: SyncOptions): Promise<string[]>;
}

/** Binds objects to a database. It connects when it is first used. */
export function createEngine<const O extends ObjectDefinition>(options: EngineOptions<O>): Engine<O> {
  if (!Array.isArray(options?.objects)) throw new WritegateError('INVALID_CONFIG', 'objects must be a list.');
  const store = new Store(options.knex, options.preparedStatements);
  const targets = targetsOf(options.objects);
  const writer = new Writer(store, targets, options.clock ?? Date.now, safeLogger(options.logger));
  const objects = [...targets.values()].map(({ hooks }) => hooks.object);
  const enforced = objects.map((object) => ({ object, machines: blockingMachines(object) }));
  const engine: Engine = {
    ...recordsOf(writer),
    objects,
    sync: (syncOptions = {}) => sync(store, enforced, syncOptions),
  };
  return engine as unknown as Engine<O>;
}
