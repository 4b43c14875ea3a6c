import type { ColumnFacts, Keeps } from '../facts.js';

const NUMBER = /^\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*$/i;

/** A column with a numeric affinity, which any unfamiliar type has, stores text that spells a number as that number. */
export function keepsSqliteText({ type }: ColumnFacts): Keeps<string> {
  const isNumeric = type.includes('int') || !/char|clob|text|blob|^$/.test(type);
  return isNumeric ? (text) => !NUMBER.test(text) : true;
}

/** Selects a value in such a way that the driver rounds no integer. */
export function selectSqliteExactly(column: string): string {
  const safe = Number.MAX_SAFE_INTEGER;
  const isLarge = `typeof(${column}) = 'integer' and ${column} not between -${safe} and ${safe}`;
  return `case when ${isLarge} then cast(${column} as text) else ${column} end`;
}
