// The reads and writes of one record, each put to `authorize`.
import { compile } from '../rules/compile.js';
import type { Problem } from '../schema/errors.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { assertDeclared, declaredPart, type Call } from './call.js';
import { CascadeApprovals } from './cascade.js';
import { assertAsSeen, type Expected } from './expected.js';
import type { DeletedBody, HistoryBody, MovesBody, RecordBody, WrittenBody } from './wire.js';

/** How every answer about one record starts. */
function identify(object: CheckedObject, record: Row): { object: string; id: Key } {
  return { object: object.name, id: record[keyOf(object)] as Key };
}

async function describeWritten(
  call: Call,
  object: CheckedObject,
  record: Row,
  warnings: Problem[],
): Promise<WrittenBody> {
  return {
    ...identify(object, record),
    record: await call.visible(object, record),
    warnings: await call.disclosure(object).problems(warnings),
  };
}

export async function createRecord(call: Call, object: CheckedObject, values: Row): Promise<WrittenBody> {
  await call.allow('write', { object, record: values, operation: 'create' });
  assertDeclared(object, values);
  const warnings: Problem[] = [];
  const onWarning = (warning: Problem): number => warnings.push(warning);
  const record = await call.write(object, () =>
    call.engine.insert(object.name, values, { ...call.writeCtx, onWarning }),
  );
  return describeWritten(call, object, record, warnings);
}

export async function readRecord(call: Call, object: CheckedObject, id: Key): Promise<RecordBody> {
  const record = await call.record('read', object, id);
  const body = { ...identify(object, record), record: declaredPart(object, record) };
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
  const warnings: Problem[] = [];
  const onWarning = (warning: Problem): number => warnings.push(warning);
  const record = await call.change('write', object, id, { operation: 'update', changes }, (expect, seen) => {
    assertDeclared(object, changes);
    assertAsSeen(expected, call.compiled(object.name), seen);
    return call.engine.update(object.name, id, changes, { ...call.writeCtx, expect, onWarning });
  });
  return describeWritten(call, object, record, warnings);
}

export async function deleteRecord(
  call: Call,
  object: CheckedObject,
  id: Key,
  expected: Expected = {},
): Promise<DeletedBody> {
  const approvals = new CascadeApprovals(call);
  const warnings: Problem[] = [];
  const onWarning = (warning: Problem): number => warnings.push(warning);
  const record = await call.change('write', object, id, { operation: 'delete' }, (expect, seen) => {
    assertAsSeen(expected, call.compiled(object.name), seen);
    const ctx = { ...call.writeCtx, expect, onWarning, onCascade: approvals.assertApproved };
    return approvals.run(() => call.engine.delete(object.name, id, ctx));
  });
  return {
    ...identify(object, record),
    success: true,
    warnings: await call.disclosure(object).problems(warnings),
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
