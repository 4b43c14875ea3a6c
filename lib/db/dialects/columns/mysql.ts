// Any connection may have a lax sql_mode, under which MySQL stores the nearest thing to a value that does not fit.
// So nothing here counts on being refused.
import type { ColumnFacts, Keeps } from '../facts.js';

/** An expression for the character sets that a column's text passes through, with commas between them. */
export const CHARSETS = `concat_ws(',', character_set_name, @@character_set_client, @@character_set_connection,
  @@character_set_results)`;

/** An expression for whether the session's clocks may skip an hour, which a TIMESTAMP then cannot be given. */
export const ZONE_MAY_SHIFT = `if(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) not regexp '^(UTC$|[+-])'`;

/** The members of a type such as `enum('a','b')`. */
export function parseMembers(type: string): string[] | undefined {
  if (!/^(enum|set)\(/i.test(type)) return undefined;
  return [...type.matchAll(/'((?:[^']|'')*)'/g)].map(([, member]) => member!.replaceAll("''", "'"));
}

const isAscii = (text: string): boolean => !/[\u0080-\uffff]/.test(text);
const isInBasicPlane = (text: string): boolean => !/[\ud800-\udfff]/.test(text);

function charsetsKeep(charsets: readonly string[]): Keeps<string> {
  if (charsets.every((name) => name === 'utf8mb4')) return true;
  if (charsets.every((name) => name.startsWith('utf8'))) return isInBasicPlane;
  return charsets.every((name) => /^(utf8|latin|ascii|cp125)/.test(name)) && isAscii;
}

export function keepsMysqlText({ type, members, charsets = [] }: ColumnFacts): Keeps<string> {
  if (members) {
    // The catalog shows a backslash doubled, and a question mark for a character that it cannot hold.
    const certain = new Set(members.filter((member) => !/[\\?]/.test(member)));
    return (text) => certain.has(text);
  }
  const keeps = charsetsKeep(charsets);
  if (/^(varchar\(\d+\)|(tiny|medium|long)?text)$/.test(type)) return keeps;
  if (!keeps || !/^char\(\d+\)$/.test(type)) return false;
  return (text) => !text.endsWith(' ') && (keeps === true || keeps(text));
}
