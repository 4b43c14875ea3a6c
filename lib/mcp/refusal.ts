// A refusal, with what the agent needs for its next try to succeed.
import type { Call } from '../operations/call.js';
import { describeFailure } from '../operations/failures.js';
import type { Row } from '../schema/row.js';
import { describeField, listFields, listInitialStates } from './describe.js';
import { tryListMoves } from './moves.js';
import type { CommonArguments } from './tool.js';

export async function explainRefusal(
  call: Call,
  { object: name, id }: CommonArguments,
  error: unknown,
): Promise<Row> {
  const { body, status } = describeFailure(error, call.engine.logger);
  const object = name === undefined ? undefined : call.api.objects.get(name)?.object;
  if (!object || status >= 500) return { ...body };
  const faulted = new Set(body.object === name ? body.fields?.map(({ field }) => field) : []);
  const definitions = [...listFields(object)]
    .filter(([field]) => faulted.has(field))
    .map(([field, definition]) => describeField(field, definition));
  const legal =
    id === undefined
      ? { initialStates: listInitialStates(call, object) }
      : { moves: await tryListMoves(call, object, id) };
  return { ...body, ...(definitions.length > 0 && { definitions }), ...legal };
}
