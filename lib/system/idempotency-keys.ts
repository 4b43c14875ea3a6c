// The keys under which records have lately been created.
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Key } from '../schema/row.js';
import { having, OwnTable } from './own-table.js';

export interface StoredKey {
  /** A hash of the key, and of whose it is. */
  keyHash: string;
  /** A hash of the object and the values. It cannot be tested against a guess without the key, which is not stored. */
  requestHash: string;
  /** Null only inside the transaction that is creating the record. */
  recordId: Key | null;
  expiresMs: number;
}

const KEYS = new OwnTable<StoredKey>('writegate_idempotency_keys', {
  keyHash: 'name',
  requestHash: 'text',
  recordId: 'json',
  expiresMs: 'bigint',
});

/** Each new key clears away this many, so the table shrinks faster than it grows, and no request pays for a backlog. */
const MOST_CLEARED = 10;

export async function findKey(unit: UnitOfWork, keyHash: string): Promise<StoredKey | undefined> {
  const [found] = await KEYS.select(unit, `where key_hash = ?${unit.lock('update')}`, [keyHash]);
  return found;
}

/** Locks a key's row, which it adds if there is none. It waits for any other transaction that has the key. */
export async function lockKey(unit: UnitOfWork, fresh: StoredKey): Promise<StoredKey> {
  const orLock = unit.dialect.orLock('key_hash', 'key_hash');
  const sql = `insert into ${KEYS.name} (${KEYS.columns}) values (?, ?, ?, ?)${orLock}`;
  await unit.query(sql, KEYS.params([fresh]));
  return (await findKey(unit, fresh.keyHash))!;
}

export async function saveKey(unit: UnitOfWork, { keyHash, ...changes }: StoredKey): Promise<void> {
  await KEYS.update(unit, changes, having({ keyHash }));
}

export function listExpiredKeys(unit: UnitOfWork, nowMs: number): Promise<StoredKey[]> {
  return KEYS.select(unit, `where expires_ms <= ? order by expires_ms limit ${MOST_CLEARED}`, [nowMs]);
}

/** Passes over a key that has been used again since it was listed. One at a time, no range of the table is locked. */
export async function removeKeys(unit: UnitOfWork, keys: readonly StoredKey[]): Promise<void> {
  for (const { keyHash, expiresMs } of keys) await KEYS.remove(unit, having({ keyHash, expiresMs }));
}
