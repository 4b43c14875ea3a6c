import type { Knex } from 'knex';
import { blockingMachines } from './rules/machines.js';
import { WritegateError } from './schema/errors.js';
import type { CheckedObject, ObjectDefinition } from './schema/object.js';
import { Store } from './store/store.js';
import { sync, type SyncOptions } from './store/sync.js';
import { audit, type AuditOptions, type AuditReport } from './write/audit.js';
import type { Context } from './write/context.js';
import { guardOf } from './write/guard/guard.js';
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
  /** A knex instance on the same pool, whose writes to registered tables are checked. */
  guard(ctx?: Context): Knex;
  /** Reports the stored rows that today's schema would refuse. */
  audit(object: O['name'], options?: AuditOptions): Promise<AuditReport>;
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
    guard: guardOf(writer),
    audit: (object, auditOptions) => audit(writer, object, auditOptions),
    sync: (syncOptions = {}) => sync(store, enforced, syncOptions),
  };
  return engine as unknown as Engine<O>;
}
