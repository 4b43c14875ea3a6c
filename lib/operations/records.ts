// The reads and writes of one record, each put to `authorize`.
import { compile } from '../rules/compile.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { assertDeclared, declaredPart, type Call } from './call.js';
import { CascadeApprovals } from './cascade.js';
import { create, type CreateOptions } from './create.js';
import { computeEtag } from './etag.js';
import { assertAsSeen, type Expected } from './expected.js';
import { vetMoves } from './moves.js';
import { GatheredWarnings } from './warnings.js';
import type { CreatedBody, DeletedBody, HistoryBody, MovesBody, RecordBody, WrittenBody } from './wire.js';

/** How every answer about one record starts. */
function identify(object: CheckedObject, record: Row): { object: string; id: Key } {
  return { object: object.name, id: record[keyOf(object)] as Key };
}

/** A record that has been written and its tag, if the actor may read it. */
async function showWritten(
  call: Call,
  object: CheckedObject,
  written: Row | null,
): Promise<Pick<RecordBody, 'record' | 'etag'>> {
  const record = written && (await call.visible(object, written));
  return record ? { record, etag: computeEtag(call.compiled(object.name), record) } : { record };
}

export async function createRecord(
  call: Call,
  object: CheckedObject,
  values: Row,
  options: CreateOptions = {},
): Promise<CreatedBody> {
  const { id, record, ...outcome } = await create(call, object, values, options);
  return { object: object.name, id, ...(await showWritten(call, object, record)), ...outcome };
}

export async function readRecord(call: Call, object: CheckedObject, id: Key): Promise<RecordBody> {
  const record = await call.record('read', object, id);
  const etag = computeEtag(call.compiled(object.name), record);
  const body = { ...identify(object, record), record: declaredPart(object, record), etag };
  const { computed } = compile(object);
  return computed.size > 0 ? { ...body, computed: [...computed.keys()] } : body;
}

export async function updateRecord(
  call: Call,
  object: CheckedObject,
  id: Key,
  changes: Row,
  expected: Expected = {},
): Promise<WrittenBody> {
  const warnings = new GatheredWarnings(call, object);
  const record = await call.change(
    'write',
    object,
    id,
    { operation: 'update', changes },
    async (expect, seen) => {
      assertDeclared(object, changes);
      await assertAsSeen(call, object, seen, expected);
      return call.engine.update(object.name, id, changes, {
        ...call.writeCtx,
        expect,
        onWarning: warnings.add,
      });
    },
  );
  return {
    ...identify(object, record),
    ...(await showWritten(call, object, record)),
    warnings: await warnings.disclose(),
  };
}

export async function deleteRecord(
  call: Call,
  object: CheckedObject,
  id: Key,
  expected: Expected = {},
): Promise<DeletedBody> {
  const approvals = new CascadeApprovals(call);
  const warnings = new GatheredWarnings(call, object);
  const record = await call.change('write', object, id, { operation: 'delete' }, async (expect, seen) => {
    await assertAsSeen(call, object, seen, expected);
    const ctx = { ...call.writeCtx, expect, onWarning: warnings.add, onCascade: approvals.assertApproved };
    return approvals.run(() => call.engine.delete(object.name, id, ctx));
  });
  return {
    ...identify(object, record),
    success: true,
    warnings: await warnings.disclose(),
  };
}

export async function readHistory(call: Call, object: CheckedObject, id: Key): Promise<HistoryBody> {
  const record = await call.record('read', object, id);
  const entries = await call.engine.history(object.name, id, call.ctx);
  return { ...identify(object, record), history: await call.historyFor(object, record, entries) };
}

/** The moves from a record's state, each put to `authorize` as well as to the rules. */
export async function readMoves(
  call: Call,
  object: CheckedObject,
  id: Key,
  field: string,
): Promise<MovesBody> {
  const record = await call.record('read', object, id);
  const next = await call.engine.nextStates(object.name, id, field, call.ctx);
  await vetMoves(call, object, record, field, next ?? []);
  return { ...identify(object, record), field, from: record[field], next };
}
