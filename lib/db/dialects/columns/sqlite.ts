import type { ColumnFacts, Keeps } from '../facts.js';

const NUMBER = /^\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*$/i;

/** A column with a numeric affinity, which any unfamiliar type has, stores text that spells a number as that number. */
export function keepsSqliteText({ type }: ColumnFacts): Keeps<string> {
  const isNumeric = type.includes('int') || !/char|clob|text|blob|^$/.test(type);
  return isNumeric ? (text) => !NUMBER.test(text) : true;
}
