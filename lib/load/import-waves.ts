// The new rows of a round may point to each other. Those whose ids are known beforehand are written together with the
// rows that point to them. Where the database makes the id, the rows that point to it go in a later wave.
import type { Row } from '../schema/row.js';
import { LinkedRow } from './linked-row.js';

/** The rows come after those that they point to, except in a cycle. */
export function splitIntoWaves(rows: readonly LinkedRow[]): (readonly LinkedRow[])[] {
  if (rows.every(({ targets }) => targets.length === 0)) return [rows];
  const numbers = new Map<LinkedRow, number>();
  const waves: LinkedRow[][] = [];
  for (const row of rows) {
    let number = 0;
    for (const { row: target } of row.targets) {
      const theirs = numbers.get(target);
      if (theirs !== undefined) number = Math.max(number, target.id === undefined ? theirs + 1 : theirs);
    }
    numbers.set(row, number);
    (waves[number] ??= []).push(row);
  }
  return waves;
}

/** The targets that have no id yet. */
export function listAwaited({ targets }: LinkedRow): LinkedRow['targets'] {
  return targets.filter(({ row }) => row.id === undefined);
}

/** Whether a row's lookups are all sound, and have their ids. */
export const isComplete = (row: LinkedRow): boolean =>
  row.problems.length === 0 && listAwaited(row).length === 0;

/** A row's values, with the ids that its targets have been given by now. */
export function fillIds({ data, targets }: LinkedRow): Row {
  if (targets.length === 0) return data;
  const toId = (value: unknown): unknown => (value instanceof LinkedRow ? value.id : value);
  const filled = { ...data };
  for (const { link } of targets) {
    const value = data[link.field.name];
    filled[link.field.name] = Array.isArray(value) ? value.map(toId) : toId(value);
  }
  return filled;
}

/** The rows in the file's order, divided wherever an insert and an update meet. */
export function splitIntoRuns(rows: readonly LinkedRow[]): LinkedRow[][] {
  const runs: LinkedRow[][] = [];
  for (const row of rows.toSorted((a, b) => a.index - b.index)) {
    const last = runs.at(-1);
    if (last?.[0]!.records.length === row.records.length) last.push(row);
    else runs.push([row]);
  }
  return runs;
}
