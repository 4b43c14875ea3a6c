// The tools that write, and the one that tries a write.
import type { Call } from '../operations/call.js';
import { checkWrite as check } from '../operations/check.js';
import type { Expected } from '../operations/expected.js';
import { fireTransition as fire, type FireRequest } from '../operations/lifecycles.js';
import { createRecord as create, updateRecord as update } from '../operations/records.js';
import type { CreatedBody, LifecycleOutline } from '../operations/wire.js';
import { ValidationError } from '../schema/errors.js';
import { lookUp } from '../schema/look-up.js';
import type { CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import type { Key, Row } from '../schema/row.js';
import { formatList } from '../schema/wording.js';
import { tryListMoves } from './moves.js';
import { assertDigitsKept } from './numbers.js';
import { showRecord } from './reads.js';
import { defineTool, ID, OBJECT, Param, READS } from './tool.js';

const VALUES = Param.object(
  'The values, by field. Send an exact decimal, or a number of over 15 digits, as a string.',
);
const REASON = Param.reason("Why you make this write. It is kept in the record's history.");
const ETAG = Param.identifier(
  'The etag that you last saw. If the record has changed since, the write is refused.',
);
const IDEMPOTENCY_KEY = Param.identifier(
  'Any unique text. A call that is sent again with the same key is not made twice.',
);
const TRANSITION = {
  transition: Param.text("The transition's name, from the record's moves."),
  input: Param.object('Values for the fields that the move lists in input and accept.'),
  lifecycle: Param.text('Needed only if the object has several lifecycles.'),
};

/** Any write can start the application's effects, which may send mail or take a payment. */
const WRITES = { readOnlyHint: false, idempotentHint: false, openWorldHint: true };

interface TransitionArguments {
  transition: string;
  input?: Row;
  lifecycle?: string;
}

async function showWritten(
  call: Call,
  object: CheckedObject,
  id: Key,
  written: Partial<CreatedBody>,
): Promise<Row> {
  const { record, warnings, replayed } = written;
  const moves = record ? await tryListMoves(call, object, id) : undefined;
  return { object: object.name, id, ...showRecord(written), warnings, replayed, moves };
}

function chooseLifecycle(call: Call, object: CheckedObject, name: string | undefined): LifecycleOutline {
  const lifecycles = new Map(call.lifecyclesOf(object).map((lifecycle) => [lifecycle.name, lifecycle]));
  if (lifecycles.size === 0)
    throw invalidInput(`${object.name} has no transitions. Change its state with update_record.`);
  if (name !== undefined) return lookUp(lifecycles, 'lifecycle', name);
  if (lifecycles.size > 1)
    throw invalidInput(`lifecycle is required: ${object.name} has ${formatList([...lifecycles.keys()])}.`);
  return [...lifecycles.values()][0]!;
}

function fireOn(
  call: Call,
  object: CheckedObject,
  id: Key,
  { lifecycle: given, ...request }: TransitionArguments & FireRequest,
  expected?: Expected,
): ReturnType<typeof fire> {
  const lifecycle = chooseLifecycle(call, object, given);
  const declared = lifecycle.transitions.find(({ name }) => name === request.transition)?.input;
  assertDigitsKept({ ...object, fields: { ...object.fields, ...declared } }, request.input);
  return fire(call, lifecycle.name, id, request, expected);
}

export const checkWrite = defineTool<
  { object: string; id?: Key; values?: Row } & Partial<TransitionArguments>
>({
  name: 'check_write',
  title: 'Check a write without making it',
  description:
    'Tells whether a write would be accepted now, and stores nothing. Pass values for a create, id and values for an ' +
    'update, or id and transition for a transition. It gives ok and any warnings, or the error that the write would get.',
  annotations: READS,
  needsWritable: true,
  parameters: { object: OBJECT, id: ID, values: VALUES, ...TRANSITION },
  required: ['object'],
  async run(call, { object: name, id, values, transition, input, lifecycle }) {
    const object = call.object(name);
    if (transition !== undefined) {
      if (id === undefined || values)
        throw invalidInput('transition needs id, and takes input in place of values.');
      const { state, warnings } = await fireOn(call, object, id, {
        transition,
        input,
        lifecycle,
        dryRun: true,
      });
      return { ok: true, to: state, warnings };
    }
    if (input || lifecycle !== undefined) throw invalidInput('input and lifecycle need transition.');
    if (!values) throw invalidInput('Pass values or transition.');
    assertDigitsKept(object, values);
    const { ok, fields, warnings } = await check(call, object, id, values);
    if (!ok) throw new ValidationError(name, fields);
    return { ok, warnings };
  },
});

export const createRecord = defineTool<{
  object: string;
  values: Row;
  idempotencyKey?: string;
  reason?: string;
}>({
  name: 'create_record',
  title: 'Create a record',
  description:
    'Creates a record, and gives it with its moves. Leave out the key unless you were given one or a refusal asks for it. ' +
    'A value for a readonly field is dropped, with a warning.',
  annotations: { ...WRITES, destructiveHint: false },
  needsWritable: true,
  parameters: { object: OBJECT, values: VALUES, idempotencyKey: IDEMPOTENCY_KEY, reason: REASON },
  required: ['object', 'values'],
  async run(call, { object: name, values, idempotencyKey }) {
    const object = call.object(name);
    assertDigitsKept(object, values);
    const created = await create(call, object, values, { idempotencyKey });
    return showWritten(call, object, created.id, created);
  },
});

export const updateRecord = defineTool<{
  object: string;
  id: Key;
  values: Row;
  etag?: string;
  reason?: string;
}>({
  name: 'update_record',
  title: 'Update a record',
  description:
    "Sets some of a record's fields, and gives it with its moves. Null clears a field. A value for a readonly field is " +
    'dropped, with a warning. A state field takes only a legal move, and one that a lifecycle governs needs fire_transition.',
  annotations: { ...WRITES, destructiveHint: true },
  needsWritable: true,
  parameters: { object: OBJECT, id: ID, values: VALUES, etag: ETAG, reason: REASON },
  required: ['object', 'id', 'values'],
  async run(call, { object: name, id, values, etag }) {
    const object = call.object(name);
    assertDigitsKept(object, values);
    const updated = await update(call, object, id, values, { ifMatch: etag });
    return showWritten(call, object, updated.id, updated);
  },
});

export const fireTransition = defineTool<
  { object: string; id: Key; etag?: string; idempotencyKey?: string; reason?: string } & TransitionArguments
>({
  name: 'fire_transition',
  title: 'Fire a transition',
  description:
    'Moves a record by a named transition of its lifecycle, and gives it with its next moves. There may be no way back. ' +
    'get_record lists the transitions that are legal now, and check_write tries one.',
  annotations: { ...WRITES, destructiveHint: true },
  needsWritable: true,
  parameters: {
    object: OBJECT,
    id: ID,
    ...TRANSITION,
    etag: ETAG,
    idempotencyKey: IDEMPOTENCY_KEY,
    reason: REASON,
  },
  required: ['object', 'id', 'transition'],
  async run(call, { object: name, id, transition, input, lifecycle, etag, idempotencyKey }) {
    const object = call.object(name);
    const request = { transition, input, lifecycle, requestId: idempotencyKey };
    return showWritten(call, object, id, await fireOn(call, object, id, request, { ifMatch: etag }));
  },
});
