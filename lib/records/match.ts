// Match, then write: how upserts, imports and seeds find each row's record and decide what to write to it.
import type { Lock } from '../db/steps.js';
import type { Intent } from '../pipeline/change.js';
import { asStored } from '../pipeline/expect.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockParentsOfKeys, locksParents } from '../pipeline/parents-first.js';
import { withStamps } from '../pipeline/scope-stamps.js';
import { decideTreatment } from '../rules/readonly.js';
import { invalidInput } from '../schema/options.js';
import { isRow, Refusal, SqlValue, tupleKey, type Key, type Row } from '../schema/row.js';
import { findMatches, findMatchesWithNulls, type MatchOptions } from '../tables/select.js';

/** A caller's row, and its place in the batch. */
export interface GivenRow {
  readonly data: unknown;
  readonly index: number;
}

/** A row, and the locked records that it matches. */
export interface MatchedRow extends GivenRow {
  readonly records: readonly Row[];
}

/** The values by which a row finds its record. Undefined where one is missing or invalid, so that none can match. */
type MatchValues = unknown[] | undefined;

export interface PlannedWrite<T> extends Intent {
  readonly index: number;
  readonly row: T;
}

export interface PlannedWrites<T> {
  readonly inserts: PlannedWrite<T>[];
  readonly updates: PlannedWrite<T>[];
  /** Rows whose record an earlier row updates. They must be matched again once that one has been written. */
  readonly postponed: T[];
}

/** What to write for a row: to its first record, or as a new one if it has none. Undefined writes nothing. */
export type Decision = { readonly data: unknown } | undefined;

/** A key that an insert would lose could never be matched again, so each call would add a record. */
export function assertKeptOnInsert(write: ObjectWrite, names: readonly string[]): void {
  const { compiled, hookContext, registered } = write;
  for (const name of names) {
    if (write.scope?.stamps[name] !== undefined) continue;
    const field = compiled.fields.get(name);
    if (field?.protected && !field.fallback && decideTreatment(field, true, hookContext) !== 'kept') {
      throw invalidInput(`${registered.name}: only the system can upsert by ${name}, since it is readonly.`);
    }
  }
}

export interface Locking {
  readonly lock: Lock;
  /** Asks for the lock only where a plain read has shown a record, and so may miss one that is newer than the snapshot. */
  readonly looksFirst?: boolean;
  /** Matches records outside the call's scope too. Its caller must have found them in scope before, or refuse them. */
  readonly ignoresScope?: boolean;
  /** The rows that will be written, if their lookups hold keys already. See `Purpose`. */
  readonly incoming?: readonly unknown[];
}

/** Locks and gives, for each row, the records that have its values in these fields. */
export async function lockMatches(
  write: ObjectRead,
  fields: readonly string[],
  rows: readonly unknown[],
  { lock, looksFirst, ignoresScope, incoming }: Locking = { lock: 'update' },
): Promise<Row[][]> {
  const values = rows.map((data) => readMatchValues(write, fields, data));
  const also = ignoresScope ? undefined : write.scope?.condition;
  const hasParents = lock === 'update' && locksParents(write);
  if (!looksFirst && !hasParents) return findByValues(write, fields, values, { lock, also });

  const { key } = write.compiled;
  const reader = write.table.reader([...new Set([key, ...fields])]);
  const seen = await findByValues(write, fields, values, { also, reader });
  if (hasParents) {
    const keys = seen.flat().map((row) => row[key] as Key);
    await write.run(lockParentsOfKeys(write, keys, { event: 'update', incoming }));
  }
  const wanted = looksFirst ? values.map((each, i) => (seen[i]!.length > 0 ? each : undefined)) : values;
  return findByValues(write, fields, wanted, { lock, also });
}

/** Locks and gives the record of each key, where there is one. */
export async function lockByKeys(
  write: ObjectWrite,
  keys: readonly unknown[],
  { ignoresScope }: Pick<Locking, 'ignoresScope'> = {},
): Promise<(Row | undefined)[]> {
  const { key } = write.compiled;
  const values = keys.map((id) => toMatchValues([id == null ? null : asStored(write, key, id)]));
  const also = ignoresScope ? undefined : write.scope?.condition;
  if (locksParents(write)) {
    const usable = values.flatMap((each) => each ?? []) as Key[];
    await write.run(lockParentsOfKeys(write, usable, { event: 'update' }));
  }
  const found = await findByValues(write, [key], values, { lock: 'update', also });
  return found.map(([record]) => record);
}

/**
 * Gives rows to `writeRound` in rounds in which no values of `fields` occur twice, so that a repeat sees what
 * the row before it wrote. Values that differ may still match one record, by a collation or by another unique
 * index. `writeRound` gives the later row back, and it waits for another round.
 */
export async function inRounds(
  write: ObjectWrite,
  fields: readonly string[],
  rows: readonly GivenRow[],
  writeRound: (round: readonly GivenRow[]) => Promise<readonly GivenRow[]>,
): Promise<void> {
  let rounds = splitIntoRounds(write, fields, rows);
  while (rounds.length > 0) {
    const postponed = await writeRound(rounds.shift()!);
    if (postponed.length === 0) continue;
    const rest = [...postponed, ...rounds.flat()].sort((a, b) => a.index - b.index);
    rounds = splitIntoRounds(write, fields, rest);
  }
}

/** Matches rows by each of several lists of fields. The first list that finds any record counts. */
export async function matchRows(
  write: ObjectWrite,
  keys: readonly (readonly string[])[],
  rows: readonly GivenRow[],
  locking?: Locking,
): Promise<MatchedRow[]> {
  const matched = rows.map(({ data, index }) => ({ data, index, records: [] as Row[] }));
  const given = rows.map(({ data }) => data);
  for (const fields of keys) {
    const found = await lockMatches(write, fields, given, locking);
    for (const [i, row] of matched.entries()) {
      if (row.records.length === 0) row.records = found[i]!;
    }
  }
  return matched;
}

/** Sorts matched rows into inserts and updates, with at most one update of each record. */
export async function planWrites<T extends MatchedRow>(
  { compiled }: ObjectWrite,
  rows: readonly T[],
  decide: (row: T) => Decision | Promise<Decision>,
): Promise<PlannedWrites<T>> {
  const planned: PlannedWrites<T> = { inserts: [], updates: [], postponed: [] };
  const updatedKeys = new Set<unknown>();
  for (const row of rows) {
    const previous = row.records[0] ?? null;
    if (previous && updatedKeys.has(previous[compiled.key])) {
      planned.postponed.push(row);
      continue;
    }
    let decision = decide(row);
    if (decision instanceof Promise) decision = await decision;
    if (!decision) continue;
    if (previous) updatedKeys.add(previous[compiled.key]);
    (previous ? planned.updates : planned.inserts).push({
      previous,
      data: decision.data,
      index: row.index,
      row,
    });
  }
  return planned;
}

function readMatchValues(write: ObjectRead, fields: readonly string[], given: unknown): MatchValues {
  const data = withStamps(write.scope, given);
  if (!isRow(data)) return undefined;
  const { compiled, hookContext } = write;
  const values = fields.map((name) => {
    let value = data[name] ?? null;
    if (value === null && compiled.fields.get(name)?.fallback) {
      value = compiled.prepare(null, data, hookContext).values[name] ?? null;
    }
    return value === null ? null : asStored(write, name, value);
  });
  // A column that the row leaves to its default will not be null.
  const isLeftOut = (name: string): boolean =>
    data[name] === undefined && write.table.defaults?.[name] !== undefined;
  return toMatchValues(values, write.table.takesNullsAsEqual(fields) && !fields.some(isLeftOut));
}

function toMatchValues(values: unknown[], nullsMatch = false): MatchValues {
  const isUnusable = (value: unknown): boolean =>
    (value === null && !nullsMatch) || value instanceof Refusal || value instanceof SqlValue;
  return values.some(isUnusable) ? undefined : values;
}

async function findByValues(
  { unit, table }: ObjectRead,
  fields: readonly string[],
  wanted: readonly MatchValues[],
  options: MatchOptions,
): Promise<Row[][]> {
  const usable = wanted.filter((values) => values !== undefined);
  const collations = table.findCollations(fields);
  const find = table.takesNullsAsEqual(fields) ? findMatchesWithNulls : findMatches;
  const found = await unit.run(find(table, fields, usable, { ...options, collations }));
  let next = 0;
  return wanted.map((values) => (values ? found[next++]! : []));
}

function splitIntoRounds(
  write: ObjectWrite,
  fields: readonly string[],
  rows: readonly GivenRow[],
): (readonly GivenRow[])[] {
  if (fields.length === 0) return [rows];
  const rounds: GivenRow[][] = [];
  const timesSeen = new Map<string, number>();
  for (const row of rows) {
    const values = readMatchValues(write, fields, row.data);
    const name = values && tupleKey(values);
    const round = name === undefined ? 0 : (timesSeen.get(name) ?? 0);
    if (name !== undefined) timesSeen.set(name, round + 1);
    (rounds[round] ??= []).push(row);
  }
  return rounds;
}
