// Publishes accepted writes on `node:diagnostics_channel`. A message holds no field's value, apart from keys and states.
import { channel } from 'node:diagnostics_channel';
import { detached } from '../db/ambient.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { asState } from '../rules/machines.js';
import { actorIdOf } from '../schema/actor.js';
import type { Key } from '../schema/row.js';
import type { Source } from '../system/history.js';
import type { Change } from './change.js';
import type { ObjectCall } from './object-call.js';

/** What `writegate:write` publishes: some records of one object have been written, and that has committed. */
export interface WriteMessage {
  readonly object: string;
  readonly event: Change['event'];
  readonly ids: readonly Key[];
  readonly moves: readonly Move[];
  readonly source: Source;
  readonly actorId: string | null;
}

/** One move that a write has added to a record's history. Tracked fields and reasons are never published. */
interface Move {
  readonly id: Key;
  readonly field: string;
  readonly from: string | null;
  readonly to: string | null;
  /** For a lifecycle: the transition's name, or `$create`. */
  readonly transition?: string;
}

/** A call that can be told of its commit. */
export interface CommittingCall extends ObjectCall {
  readonly unit: Pick<UnitOfWork, 'afterCommit'>;
}

export const writeChannel = channel('writegate:write');

/** `changes` are all of one event. The message is made now, so that a long transaction does not keep their rows in memory. */
export function publishOnCommit(call: CommittingCall, changes: readonly Change[]): void {
  const { unit, registered, compiled, ctx } = call;
  if (changes.length === 0 || ctx.isDryRun) return;
  const message: WriteMessage = {
    object: registered.name,
    event: changes[0]!.event,
    ids: changes.map(({ record }) => record[compiled.key] as Key),
    moves: changes.flatMap((change) => listMoves(call, change)),
    source: ctx.source ?? 'write',
    actorId: actorIdOf(ctx.actor),
  };
  unit.afterCommit(preparePublishing(message));
}

/** A subscriber's own calls must not join the transaction that has just ended. */
function preparePublishing(message: WriteMessage): () => void {
  return () => detached(() => writeChannel.publish(message));
}

function listMoves({ compiled }: ObjectCall, { previous, record, details }: Change): Move[] {
  const moves: Move[] = [];
  for (const field of compiled.stateFields) {
    const from = asState(previous?.[field]);
    const to = asState(record[field]);
    const detail = details?.[field];
    if (from === to && !detail) continue;
    const move = { id: record[compiled.key] as Key, field, from, to };
    moves.push(detail?.transition === undefined ? move : { ...move, transition: detail.transition });
  }
  return moves;
}
