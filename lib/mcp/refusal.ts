// A refusal, with what the agent needs for its next try to succeed.
import type { Call } from '../operations/call.js';
import { describeFailure } from '../operations/failures.js';
import type { ErrorBody } from '../operations/wire.js';
import type { CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { formatList } from '../schema/wording.js';
import { describeField, listFields, listInitialStates } from './describe.js';
import { tryListMoves } from './moves.js';
import type { CommonArguments } from './tool.js';

const listNames = (known: ReadonlyMap<string, unknown>): string => formatList([...known.keys()]);

/** The definitions of the fields at fault, and the moves or the initial states. */
async function findLegalWrites(
  call: Call,
  object: CheckedObject,
  id: Key | undefined,
  body: ErrorBody,
): Promise<Row> {
  const faulted = new Set(body.object === object.name ? body.fields?.map(({ field }) => field) : []);
  const definitions = [...listFields(object)]
    .filter(([field]) => faulted.has(field))
    .map(([field, definition]) => describeField(field, definition));
  const legal =
    id === undefined
      ? { initialStates: listInitialStates(call, object) }
      : { moves: await tryListMoves(call, object, id) };
  return { ...(definitions.length > 0 && { definitions }), ...legal };
}

/** `isWrite` says that the call was a write, or the check of one, to an object that the server writes. */
export async function explainRefusal(
  call: Call,
  { object: name, id, values }: CommonArguments,
  error: unknown,
  isWrite: boolean,
): Promise<Row> {
  const { body, status } = describeFailure(error, call.engine.logger);
  if (name === undefined || status >= 500) return { ...body };
  const object = call.api.objects.get(name)?.object;
  if (!object) return { ...body, hint: `The objects are ${listNames(call.api.objects)}. See describe.` };
  // What is unknown in a transition's input is not a matter of the object's fields.
  const hasUnknownValue = values && body.fields?.some(({ code }) => code === 'unknown_field');
  const namesUnknownField = hasUnknownValue || body.code === 'FIELD_NOT_FOUND';
  return {
    ...body,
    ...(namesUnknownField && {
      hint: `The fields of ${name} are ${listNames(listFields(object))}. See describe.`,
    }),
    ...(isWrite && (await findLegalWrites(call, object, id, body))),
  };
}
