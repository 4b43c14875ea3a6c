import type { ObjectRead } from '../../pipeline/object-read.js';
import { actorIdOf } from '../../schema/actor.js';
import { WritegateError } from '../../schema/errors.js';
import { sameValue, type Key, type Row } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import { readTransitions } from '../../system/history.js';
import { describeRequest, type FireRequest } from './request.js';

/** Whether the record's history shows that this request has been applied. It throws if another had its id. */
export async function isReplay(call: ObjectRead, request: FireRequest, record: Row): Promise<boolean> {
  const { lifecycle, name, input, requestId } = request;
  if (requestId === undefined) return false;
  const key = record[call.compiled.key] as Key;
  // Another lifecycle of the object may have been fired for the same request.
  const history = await call.unit.run(
    readTransitions(call.table, key, lifecycle.columns.field, lifecycle.versionOf(record)),
  );
  const earlier = history.find((entry) => entry.requestId === requestId);
  if (!earlier) return false;

  const isSameActor = earlier.actorId === actorIdOf(call.ctx.actor);
  if (earlier.transition === name && isSameActor && sameValue(earlier.input, input)) return true;
  const message = `${describeRequest(request)}: the requestId ${show(requestId)} was used for another request.`;
  throw new WritegateError('REQUEST_REUSED', message, { requestId });
}
