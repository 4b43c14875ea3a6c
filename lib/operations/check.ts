// The verdict on a create or an update that is not made. `authorize` is asked what it would be asked for the write.
import type { CheckResult } from '../records/check.js';
import type { CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { assertDeclared, type Call } from './call.js';

/** With no id, it is a create that is judged. */
export async function checkWrite(
  call: Call,
  object: CheckedObject,
  id: Key | undefined,
  values: Row,
): Promise<CheckResult> {
  if (id === undefined) await call.allow('write', { object, record: values, operation: 'create' });
  else await call.record('write', object, id, { operation: 'update', changes: values });
  assertDeclared(object, values);
  const { ok, fields, warnings } = await call.write(object, () =>
    call.engine.check(object.name, id ?? null, values, call.writeCtx),
  );
  const disclosure = call.disclosure(object);
  return { ok, fields: await disclosure.problems(fields), warnings: await disclosure.problems(warnings) };
}
