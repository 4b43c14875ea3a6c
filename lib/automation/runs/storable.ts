// What a handler gave or threw, in a form that any database can store.
import { messageOf } from '../../schema/errors.js';

const KNEX_SQL = /^\s*(?:select|insert|update|delete|with) .* - /s;
const LONGEST_ERROR = 2000;
const LARGEST_RESULT = 1_000_000;

const cleanText = (text: string): string => text.replaceAll('\0', '').toWellFormed();

/** An error's message. Many people may see it, so it is without the SQL that knex puts before a driver's. */
export function errorText(error: unknown): string {
  const isFromDriver = typeof (error as { code?: unknown } | null)?.code === 'string';
  const message = isFromDriver ? messageOf(error).replace(KNEX_SQL, '') : messageOf(error);
  return cleanText(message.slice(0, LONGEST_ERROR));
}

function toJsonValue(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  return typeof value === 'string' ? cleanText(value) : value;
}

/** A result as it will read back, or an Error if it cannot be stored. */
export function toStorableResult(result: unknown): unknown {
  if (result === undefined) return undefined;
  try {
    const json = JSON.stringify(result, toJsonValue) as string | undefined;
    if (json === undefined) return undefined;
    return json.length > LARGEST_RESULT ? new Error('it is over 1 MB') : JSON.parse(json);
  } catch (error) {
    return new Error(messageOf(error).split('\n', 1)[0]);
  }
}
