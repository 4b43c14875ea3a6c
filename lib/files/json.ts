import { parseDecimal, toExactNumber } from '../schema/decimal.js';

const STRING_OR_LONG_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.]{15,}(?:[eE][+-]?\d+)?/g;

/** A number, unless a float would round it. Then it stays text, for an exact field to hold or another to refuse. */
export function exactNumber(text: string): number | string {
  const decimal = text.length > 15 ? parseDecimal(text) : undefined;
  return decimal && toExactNumber(decimal) === undefined ? text : Number(text);
}

/** JSON text, with quotes round each number that a float would round. */
export function quoteLongNumbers(text: string): string {
  if (!/[\d.]{16}/.test(text)) return text;
  const keep = (token: string): string =>
    token[0] === '"' || typeof exactNumber(token) === 'number' ? token : `"${token}"`;
  return text.replace(STRING_OR_LONG_NUMBER, keep);
}

/** `JSON.parse`, with numbers read by `exactNumber`. */
export function parseExactJson(text: string): unknown {
  return JSON.parse(quoteLongNumbers(text));
}

/** About how many values JSON text holds, told without making them. An empty list or object counts twice. */
export function countJsonValues(text: string): number {
  let count = 1;
  let isInString = false;
  for (let i = 0; i < text.length; i++) {
    const character = text[i];
    if (character === '"') isInString = !isInString;
    else if (character === '\\') i++;
    else if (!isInString && (character === ',' || character === '[' || character === '{')) count++;
  }
  return count;
}
