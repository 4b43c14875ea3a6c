// Reads the moves that many records have made in one field.
import { execute, type Steps } from '../db/steps.js';
import type { Key } from '../schema/row.js';
import type { Table } from '../tables/table.js';
import { DELETED, type Source } from './history-entry.js';
import { inTableSchema } from './table-schema.js';

export interface Move {
  readonly key: string;
  readonly from: string | null;
  readonly to: string | null;
  readonly atMs: number;
  readonly source: Source;
}

type StoredMove = [id: unknown, key: string, from: string | null, to: string | null, atMs: unknown, Source];

const READ_AT_ONCE = 20_000;

/**
 * Hands over the moves of some records that exist, oldest first. It leaves out a move from a state to itself, and
 * those of an earlier record that had the same key.
 */
export function* readMoves(
  table: Table,
  field: string,
  keys: readonly Key[],
  onMove: (move: Move) => void,
): Steps<void> {
  if (keys.length === 0) return;
  const { object, dialect } = table;
  const entries = `writegate_history${dialect.avoidPrimaryKey ?? ''}
    where ${dialect.among('record_id')} and object = ? and field = ? and ${inTableSchema(table)}`;
  const list = dialect.list(keys.map(String));
  const { rows: marks } = yield* execute({
    sql: `select record_id, max(id) from ${entries} group by record_id`,
    params: [list, object.name, DELETED],
    keep: false,
  });
  const deletedAt = new Map(marks.map(([key, id]) => [key, Number(id)]));

  const exactly = (state: string): string => dialect.exactText(`coalesce(${state}, '')`);
  let last = 0;
  for (;;) {
    // Adding zero keeps a planner from walking the whole history in the order of its ids.
    const { rows } = yield* execute({
      sql: `select id, record_id, from_state, to_state, at_ms, source from ${entries}
        and ${exactly('from_state')} <> ${exactly('to_state')} and id + 0 > ? order by id + 0 limit ${READ_AT_ONCE}`,
      params: [list, object.name, field, last],
      keep: false,
    });
    for (const [id, key, from, to, atMs, source] of rows as StoredMove[]) {
      last = Number(id);
      if (last > (deletedAt.get(key) ?? 0)) onMove({ key, from, to, atMs: Number(atMs), source });
    }
    if (rows.length < READ_AT_ONCE) return;
  }
}
