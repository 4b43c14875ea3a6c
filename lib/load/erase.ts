// `engine.erase`. It is in this layer because only seeds know how their memory names a row.
import type { Context } from '../db/context.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { ObjectRead } from '../pipeline/object-read.js';
import { keyFor } from '../pipeline/read.js';
import type { RegisteredObject } from '../pipeline/registered-object.js';
import type { RowScope } from '../pipeline/row-scope.js';
import { WritegateError } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { eraseFromHistory, findLastDeleteMark } from '../system/erase-history.js';
import { eraseFromImports, type PresentRecord } from '../system/erase-imports.js';
import { eraseRuns } from '../system/erase-runs.js';
import { toMarks } from '../system/scope-marks.js';
import { SeedMemory } from '../system/seed-memory.js';
import { readTableSchema } from '../system/table-schema.js';
import { findByKey } from '../tables/select.js';
import { hashRow } from './seed-hashes.js';

/** What an erasure has changed. What had been erased before is not counted again. */
export interface EraseReport {
  /** The runs that lost their values. */
  runs: number;
  /** Those of them that were queued or running. */
  cancelledRuns: number;
  /** The entries of history that lost their values, their reason or their input. */
  transitions: number;
  /** The import jobs that held any of its values. */
  imports: number;
  /** The seed records that were forgotten. */
  seeds: number;
}

export async function erase(core: EngineCore, object: string, id: Key, ctx?: Context): Promise<EraseReport> {
  const registered = core.registered(object);
  return core.writeOwn(async (unit) => {
    await unit.ensureOpen();
    const read = await openRead(core, unit, registered);
    const given = keyFor(read, id);
    const { scope } = read;
    // The lock waits for a write that is under way, so that what it stores is erased too.
    const row =
      given === undefined ? undefined : await findByKey(unit, read.table, given, 'update', scope?.isOwn);
    // Nothing can say whose a deleted record was, so a caller with stamps needs a row that has them.
    if (scope?.isOwn && !row) throw notErasable(object, id);
    if (given === undefined) return { runs: 0, cancelledRuns: 0, transitions: 0, imports: 0, seeds: 0 };
    const key = String((row?.[read.compiled.key] as Key | undefined) ?? given);
    const only = scope?.isOwn && (await describePresent(read, scope, key));
    return {
      ...(await eraseRuns(unit, read.table, key, core.now(), only !== undefined)),
      transitions: await eraseFromHistory(unit, read.table, key, only?.lastDeleteMark),
      imports: await eraseFromImports(unit, read.table, key, only),
      seeds: await forgetSeeds(core, read, key, row),
    };
  }, core.contexts.resolve(ctx));
}

function notErasable(object: string, id: Key): WritegateError {
  const message = `There is no ${object} with the id ${show(id)}. If it has been deleted, the system can erase it.`;
  return new WritegateError('RECORD_NOT_FOUND', message, { object, id });
}

async function describePresent(read: ObjectRead, { stamps }: RowScope, key: string): Promise<PresentRecord> {
  const { core, unit, table, compiled } = read;
  // A job's marks are made of the values as the option gives them, and not as their columns hold them.
  const asked = Object.entries(core.scopes!.ask(unit.ctx.actor, compiled)!);
  const marks = toMarks([Object.fromEntries(asked.filter(([, value]) => value !== null))]);
  return { stamps, marks, lastDeleteMark: await findLastDeleteMark(unit, table, key) };
}

async function openRead(
  core: EngineCore,
  unit: UnitOfWork,
  registered: RegisteredObject,
): Promise<ObjectRead> {
  const table = await unit.run(core.catalog.table(unit, registered.compiled.object));
  return new ObjectRead(core, unit, registered, table, unit.ctx);
}

/**
 * A memory names its object only inside a hash, which cannot be worked out once the row is gone. So one with this
 * key and a field of this object is forgotten, unless it is of a row that another object still has.
 */
async function forgetSeeds(
  core: EngineCore,
  read: ObjectRead,
  key: string,
  record: Row | undefined,
): Promise<number> {
  const { unit, table, compiled } = read;
  const memory = new SeedMemory(unit, await unit.run(readTableSchema(table)));
  const ownRowKey = record && hashRow(read, record);
  let otherRowKeys: Set<string> | undefined;
  return memory.forget(key, async ({ rowKey, hashes }) => {
    if (rowKey === ownRowKey) return true;
    if (!Object.keys(hashes).some((name) => compiled.fields.has(name))) return false;
    otherRowKeys ??= await hashOtherRows(core, read, key);
    return !otherRowKeys.has(rowKey);
  });
}

/** Names the rows that other objects have under the same key. */
async function hashOtherRows(core: EngineCore, own: ObjectRead, key: string): Promise<Set<string>> {
  const rowKeys = new Set<string>();
  for (const registered of core.objects.values()) {
    if (registered === own.registered) continue;
    const read = await openRead(core, own.unit, registered);
    const otherKey = keyFor(read, key);
    // A row outside the caller's scope must keep its memory too.
    const row = otherKey === undefined ? undefined : await findByKey(own.unit, read.table, otherKey, 'none');
    if (row) rowKeys.add(hashRow(read, row));
  }
  return rowKeys;
}
