// The reads and writes of one record, each put to `authorize`.
import { compile } from '../rules/compile.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { assertDeclared, declaredPart, type Call } from './call.js';
import { CascadeApprovals } from './cascade.js';
import { computeEtag } from './etag.js';
import { assertAsSeen, type Expected } from './expected.js';
import { GatheredWarnings } from './warnings.js';
import type { DeletedBody, HistoryBody, MovesBody, RecordBody, WrittenBody } from './wire.js';

/** How every answer about one record starts. */
function identify(object: CheckedObject, record: Row): { object: string; id: Key } {
  return { object: object.name, id: record[keyOf(object)] as Key };
}

async function describeWritten(
  call: Call,
  object: CheckedObject,
  record: Row,
  warnings: GatheredWarnings,
): Promise<WrittenBody> {
  const visible = await call.visible(object, record);
  return {
    ...identify(object, record),
    record: visible,
    ...(visible && { etag: computeEtag(call.compiled(object.name), record) }),
    warnings: await warnings.disclose(),
  };
}

export async function createRecord(call: Call, object: CheckedObject, values: Row): Promise<WrittenBody> {
  await call.allow('write', { object, record: values, operation: 'create' });
  assertDeclared(object, values);
  const warnings = new GatheredWarnings(call, object);
  const record = await call.write(object, () =>
    call.engine.insert(object.name, values, { ...call.writeCtx, onWarning: warnings.add }),
  );
  return describeWritten(call, object, record, warnings);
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
  return describeWritten(call, object, record, warnings);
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
  for (const move of next ?? []) {
    move.blockers = await call.disclosure(object).problems(move.blockers);
    const changes = { [field]: move.to };
    if (await call.can('write', { object, record, operation: 'update', changes })) continue;
    move.allowed = false;
    move.blockers = [{ field, code: 'PERMISSION_DENIED', message: 'You may not make this move.' }];
  }
  return { ...identify(object, record), field, from: record[field], next };
}
