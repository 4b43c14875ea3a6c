import type { Batch } from '../pipeline/batch.js';
import type { Intent } from '../pipeline/change.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { asStored } from '../pipeline/expect.js';
import { admission } from '../rules/readonly.js';
import { hasCode } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import { isRow, Refusal, SqlValue, tupleKey, type Row } from '../schema/row.js';
import { formatList, show } from '../schema/wording.js';
import { PAGE_SIZE } from '../tables/chunks.js';
import { findMatches } from '../tables/select.js';
import { inBatchOf } from './insert.js';

/** A row of a batch, with the values by which it finds its record. */
export interface Keyed {
  readonly data: unknown;
  readonly index: number;
  /** Undefined where one is missing or invalid, so that no record can match. */
  readonly tuple: unknown[] | undefined;
}

export function keyed(write: ObjectWrite, fields: readonly string[], data: unknown, index: number): Keyed {
  const tuple = fields.map((name) => {
    let value = isRow(data) ? (data[name] ?? null) : null;
    if (value === null && write.compiled.fields.get(name)?.fallback)
      value = write.compiled.prepare(null, data, write.hookContext).values[name] ?? null;
    return value === null ? null : asStored(write, name, value);
  });
  return {
    data,
    index,
    tuple: tuple.some((value) => value === null || value instanceof Refusal || value instanceof SqlValue)
      ? undefined
      : tuple,
  };
}

function splitIntoRounds<T extends Keyed>(rows: readonly T[]): T[][] {
  const rounds: T[][] = [];
  const seen = new Map<string, number>();
  for (const row of rows) {
    const key = row.tuple && tupleKey(row.tuple);
    const round = key === undefined ? 0 : (seen.get(key) ?? 0);
    if (key !== undefined) seen.set(key, round + 1);
    (rounds[round] ??= []).push(row);
  }
  return rounds;
}

/**
 * Gives rows to `apply` in rounds in which no key occurs twice, so that a repeat sees what the one before it
 * wrote. Two keys that differ may still meet one record, by a collation or by different unique indexes. `apply`
 * gives the later row back, and it waits for another round.
 */
export async function inRounds<T extends Keyed>(
  rows: readonly T[],
  apply: (round: T[]) => Promise<T[]>,
): Promise<void> {
  for (let rounds = splitIntoRounds(rows); rounds.length > 0;) {
    const waiting = await apply(rounds.shift()!);
    if (waiting.length > 0)
      rounds = splitIntoRounds([...waiting, ...rounds.flat()].sort((a, b) => a.index - b.index));
  }
}

/** Locks and gives the records that each row matches. */
export async function lockMatches(
  { unit, table }: ObjectWrite,
  fields: readonly string[],
  rows: readonly Keyed[],
): Promise<Row[][]> {
  const found = await unit.run(
    findMatches(
      table,
      fields,
      rows.flatMap(({ tuple }) => (tuple ? [tuple] : [])),
      { lock: 'update' },
    ),
  );
  let next = 0;
  return rows.map(({ tuple }) => (tuple ? found[next++]! : []));
}

export interface UpsertPlan {
  /** For a row, the unique keys by which it may meet a record. */
  readonly keys: readonly (readonly string[])[];
  /** The patch for a row that meets a record, or undefined to leave the record alone. */
  patch(data: Row, stored: Row): Row | undefined | Promise<Row | undefined>;
  /** Whether to pass over a row that breaks a unique index which `keys` cannot name, such as a partial one. */
  readonly ignoresViolations?: boolean;
}

/** What became of one row. A refused row has no outcome. */
export interface Upserted {
  readonly action: 'created' | 'updated' | 'skipped';
  readonly record: Row;
}

/** A key that an insert would lose could never be met again, so each call would add a record. */
export function assertKept(
  { compiled, hookContext, registered }: ObjectWrite,
  fields: readonly string[],
): void {
  for (const field of fields.flatMap((name) => compiled.fields.get(name) ?? [])) {
    if (field.protected && !field.fallback && admission(field, true, hookContext) !== 'kept') {
      throw invalidInput(
        `${registered.name}: only the system can upsert by ${field.name}, since it is readonly.`,
      );
    }
  }
}

/** The fields of `on`, if the database holds them unique. Otherwise two writers could both insert. */
export function requireUniqueKey({ table, registered }: ObjectWrite, on: unknown): readonly string[] {
  const known = table.uniqueKeys;
  const names: unknown[] = [on].flat();
  const key = known.find(
    (fields) => fields.length === names.length && fields.every((name) => names.includes(name)),
  );
  if (key) return key;
  const given = on === undefined ? 'nothing' : names.map(show).join(' + ');
  throw invalidInput(
    `${registered.name}: an upsert's \`on\` must be a unique key, not ${given}. There are: ${formatList(known.map((fields) => fields.join(' + ')))}.`,
  );
}

/** Writes each row as the insert or the update that it turns out to be. Outcomes are in the rows' order. */
export async function upsert(
  write: ObjectWrite,
  rows: readonly unknown[],
  plan: UpsertPlan,
): Promise<Upserted[]> {
  return inBatchOf(write, rows, async (batch) => {
    if (plan.keys.length === 1) assertKept(write, plan.keys[0]!);
    const outcomes: Upserted[] = [];
    for (let start = 0; start < rows.length; start += PAGE_SIZE) {
      const page = Array.from(rows.slice(start, start + PAGE_SIZE), (data, i) =>
        keyed(write, plan.keys[0] ?? [write.compiled.key], data, start + i),
      );
      await inRounds(page, (round) => applyRound(batch, round, plan, outcomes));
    }
    return outcomes;
  });
}

/**
 * A row that does not exist cannot be locked, so another writer may insert it first; and a collation may
 * make two of our own rows one. Looking again, in ever smaller parts, settles both.
 */
async function applyRound(
  batch: Batch,
  round: readonly Keyed[],
  plan: UpsertPlan,
  outcomes: Upserted[],
  tries = 2,
): Promise<Keyed[]> {
  const { write } = batch;
  const { waiting, ...intents } = await planRound(write, round, plan, outcomes);
  const store = async (): Promise<Keyed[]> => {
    for (const action of ['created', 'updated'] as const) {
      const records = await batch.apply(intents[action]);
      records.forEach((record, i) => (outcomes[intents[action][i]!.index!] = { action, record }));
    }
    return waiting;
  };
  if (intents.created.length === 0) return store();
  try {
    return await write.unit.savepoint(store);
  } catch (error) {
    if (!hasCode(error, 'UNIQUE_VIOLATION') || (tries === 0 && !plan.ignoresViolations)) throw error;
    if (round.length === 1) return tries > 0 ? applyRound(batch, round, plan, outcomes, tries - 1) : [];
    const half = round.length >> 1;
    const left = await applyRound(batch, round.slice(0, half), plan, outcomes);
    return left.length > 0
      ? [...left, ...round.slice(half)]
      : applyRound(batch, round.slice(half), plan, outcomes);
  }
}

/** Locks the records that the rows meet, and says what to write. Rows that are skipped get their outcome. */
async function planRound(
  write: ObjectWrite,
  round: readonly Keyed[],
  plan: UpsertPlan,
  outcomes: Upserted[],
): Promise<{ created: Intent[]; updated: Intent[]; waiting: Keyed[] }> {
  const stored: (Row | undefined)[] = [];
  for (const fields of plan.keys) {
    const rows =
      fields === plan.keys[0] ? round : round.map(({ data, index }) => keyed(write, fields, data, index));
    (await lockMatches(write, fields, rows)).forEach(([match], i) => (stored[i] ??= match));
  }
  const [created, waiting]: [Intent[], Keyed[]] = [[], []];
  const updated = new Map<unknown, Intent>();
  for (const [i, row] of round.entries()) {
    const [{ data, index }, previous] = [row, stored[i]];
    if (!previous) created.push({ previous: null, data, index });
    else if (updated.has(previous[write.compiled.key])) waiting.push(row);
    else {
      const patch = await plan.patch(data as Row, previous);
      if (patch === undefined) outcomes[index] = { action: 'skipped', record: previous };
      else updated.set(previous[write.compiled.key], { previous, data: patch, index });
    }
  }
  return { created, updated: [...updated.values()], waiting };
}
