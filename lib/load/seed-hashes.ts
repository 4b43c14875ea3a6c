// Databases hold these hashes from earlier loads, so none of them may change.
import { createHash } from 'node:crypto';
import type { ObjectCall } from '../pipeline/object-call.js';
import type { Row } from '../schema/row.js';
import { withoutMicros } from '../schema/time.js';

const KEY_LENGTH = 27;
const FINGERPRINT_LENGTH = 16;
const LONGEST_UNHASHED = 24;

function hash(text: string, length: number): string {
  return createHash('sha1').update(text).digest('base64url').slice(0, length);
}

/** Tells a seed's value from its earlier ones. Short values stand for themselves. */
export function fingerprint(value: unknown): string {
  const mayHoldBigint = typeof value === 'object' || typeof value === 'bigint';
  const text = JSON.stringify(value, mayHoldBigint ? bigintAsText : undefined) ?? '';
  return text.length <= LONGEST_UNHASHED ? text : hash(text, FINGERPRINT_LENGTH);
}

function bigintAsText(_: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}

/** Names each of an object's seed records, by its natural key and by the scope's values of some fields. */
export function hashSeedKeys(
  object: string,
  scope: Readonly<Row>,
  scopedFields: readonly string[],
  naturalKeys: readonly string[],
): string[] {
  const prefix = JSON.stringify([object, scopedFields.map((name) => [name, String(scope[name])])]);
  return naturalKeys.map((key) => hash(prefix + key, KEY_LENGTH));
}

/** Tells a row from any that later gets the same id. */
export function hashRow({ registered, compiled }: ObjectCall, row: Row): string {
  return hash(
    `${registered.name} ${String(row[compiled.key])} ${String(withoutMicros(row.created_at))}`,
    KEY_LENGTH,
  );
}
