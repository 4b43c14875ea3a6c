// What is legal from a record's state, in the form of the tool calls that would do it.
import type { Call } from '../operations/call.js';
import { describeFailure } from '../operations/failures.js';
import { readView } from '../operations/lifecycles.js';
import { readMoves } from '../operations/records.js';
import type { Problem } from '../schema/errors.js';
import { findStateFields, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';

export interface Move {
  readonly tool: 'update_record' | 'fire_transition';
  readonly arguments: Row;
  readonly field: string;
  readonly to: unknown;
  readonly allowed: boolean;
  readonly blockers: Problem[];
}

export async function listMoves(call: Call, object: CheckedObject, id: Key): Promise<Move[]> {
  const lifecycles = call.lifecyclesOf(object);
  const record = { object: object.name, id };
  const moves: Move[] = [];
  for (const field of findStateFields(object)) {
    if (lifecycles.some((lifecycle) => lifecycle.field === field)) continue;
    const { next } = await readMoves(call, object, id, field);
    for (const move of next ?? [])
      moves.push({
        tool: 'update_record',
        arguments: { ...record, values: { [field]: move.to } },
        field,
        ...move,
      });
  }
  for (const { name: lifecycle, field } of lifecycles) {
    const { available } = await readView(call, lifecycle, id);
    for (const { name: transition, ...move } of available) {
      const args = { ...record, transition, ...(lifecycles.length > 1 && { lifecycle }) };
      moves.push({ tool: 'fire_transition', arguments: args, field, ...move });
    }
  }
  return moves;
}

/** For after a write or a refusal, whose outcome must be told even if the record cannot be read. */
export async function tryListMoves(call: Call, object: CheckedObject, id: Key): Promise<Move[] | undefined> {
  try {
    return await listMoves(call, object, id);
  } catch (error) {
    // This logs what is not the caller's fault.
    describeFailure(error, call.engine.logger);
    return undefined;
  }
}
