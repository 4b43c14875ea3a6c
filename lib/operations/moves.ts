// Puts to `authorize` the moves that are offered from a record, and hides what their blockers tell of other records.
import type { CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import type { Call } from './call.js';
import type { Disclosure } from './disclosure.js';
import type { Available, NextState } from './wire.js';

export async function vetMoves(
  call: Call,
  object: CheckedObject,
  record: Row,
  field: string,
  moves: readonly NextState<State>[],
  disclosure: Disclosure = call.disclosure(object),
): Promise<void> {
  for (const move of moves) {
    const changes = { [field]: move.to };
    if (!(await call.can('write', { object, record, operation: 'update', changes }))) {
      move.allowed = false;
      move.blockers = [{ field, code: 'PERMISSION_DENIED', message: 'You may not make this move.' }];
    } else if (!move.allowed) move.blockers = await disclosure.problems(move.blockers);
  }
}

export async function vetTransitions(
  call: Call,
  object: CheckedObject,
  record: Row,
  moves: readonly Available[],
  disclosure: Disclosure = call.disclosure(object),
): Promise<void> {
  for (const move of moves) {
    if (!(await call.can('fire', { object, record, transition: move.name }))) {
      move.allowed = false;
      move.blockers = [{ field: '_record', code: 'PERMISSION_DENIED', message: 'You may not do this.' }];
    } else if (!move.allowed) move.blockers = await disclosure.problems(move.blockers);
  }
}
