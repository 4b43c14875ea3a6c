// Tells which files a connection has open.
import { statSync } from 'node:fs';
import type { NativeDatabase } from './native.js';

/** Each database's file, by its name in lower case. One in memory has empty text. */
export function listFiles(db: NativeDatabase): Map<string, string> {
  const rows = db.pragma('database_list') as { name: string; file: string }[];
  return new Map(rows.map(({ name, file }) => [name.toLowerCase(), file]));
}

export function isSameFile(a: string, b: string): boolean {
  const [first, second] = [a, b].map((path) => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return first !== undefined && first.ino === second?.ino && first.dev === second.dev;
}
