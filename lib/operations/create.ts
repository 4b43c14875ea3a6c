// What a plain create and a lifecycle's have in common, which is all but their answers.
import { coreOf } from '../pipeline/engine-core.js';
import { KeyedInsert, type Inserted } from '../records/insert-once.js';
import type { Problem } from '../schema/errors.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { assertDeclared, type Call } from './call.js';
import { GatheredWarnings } from './warnings.js';

export interface CreateOptions {
  /** For a day, the same create under the same key gives the record that it made, and makes no other. */
  readonly idempotencyKey?: string;
}

interface Created {
  readonly id: Key;
  /** Not yet put to `authorize` as a read. Null if a replay finds it deleted, or out of the actor's scope. */
  readonly record: Row | null;
  readonly warnings: Problem[];
  /** Set only where there was a key. */
  readonly replayed?: boolean;
}

export async function create(
  call: Call,
  object: CheckedObject,
  values: Row,
  { idempotencyKey }: CreateOptions,
): Promise<Created> {
  const { engine } = call;
  const warnings = new GatheredWarnings(call, object);
  const ctx = { ...call.writeCtx, onWarning: warnings.add };
  const ifAllowed = async <T>(insert: () => Promise<T>): Promise<T> => {
    await call.allow('write', { object, record: values, operation: 'create' });
    assertDeclared(object, values);
    return call.write(object, insert);
  };
  if (idempotencyKey === undefined) {
    const record = await ifAllowed(() => engine.insert(object.name, values, ctx));
    return { id: record[keyOf(object)] as Key, record, warnings: await warnings.disclose() };
  }

  const keyed = new KeyedInsert(coreOf(engine), object.name, values, idempotencyKey, ctx);
  // A replay writes nothing, and the first request may be just what has used up the actor's right to create.
  const { id, record }: Inserted = (await keyed.findEarlier()) ?? (await ifAllowed(() => keyed.run()));
  return {
    id,
    record: record ?? (await engine.get(object.name, id, call.ctx)),
    warnings: await warnings.disclose(),
    replayed: !record,
  };
}
