import { isDate, isRow, Refusal } from '../schema/row.js';
import { show } from '../schema/wording.js';

const DEEPEST_JSON = 64;

/** Whether every database stores this text as it is. PostgreSQL has no NUL, and UTF-8 no lone surrogate. */
export function isStorableText(text: string): boolean {
  return !text.includes('\0') && text.isWellFormed();
}

class NotJson extends Error {}

/** A copy of a value as JSON holds it, or a refusal if JSON would lose a part of it. */
export function checkJson(value: unknown): unknown {
  try {
    return copy(value, 0);
  } catch (error) {
    if (!(error instanceof NotJson)) throw error;
    return new Refusal('invalid_type', `must be JSON, but ${error.message}.`);
  }
}

function copy(value: unknown, depth: number): unknown {
  if (value === null || typeof value === 'boolean') return value;
  if (typeof value === 'number' && Number.isFinite(value)) return value + 0;
  if (typeof value === 'string') {
    if (isStorableText(value)) return value;
    throw new NotJson('it holds a NUL character or half of a surrogate pair');
  }
  if (isDate(value) && !Number.isNaN(value.getTime())) return value.toISOString();
  if (depth >= DEEPEST_JSON) throw new NotJson(`it is nested more than ${DEEPEST_JSON} deep`);
  if (Array.isArray(value)) return Array.from(value, (item) => copy(item, depth + 1));
  if (!isRow(value)) throw new NotJson(`it holds ${show(value)} that JSON has no form for`);
  if (typeof value.toJSON === 'function') return copy((value as { toJSON(): unknown }).toJSON(), depth + 1);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(entries.map(([key, item]) => [copy(key, 0), copy(item, depth + 1)]));
}
