import { randomUUID } from 'node:crypto';
import type { CompiledObject } from '../rules/compile.js';

const MOST_PER_MS = 0x1000;
const COUNTS = Array.from({ length: MOST_PER_MS }, (_, i) => i.toString(16).padStart(3, '0'));

let ms = 0;
let count = 0;
let prefix = '';

/** A version 7 UUID. Those of one process ascend, so new rows land at the end of an index. */
export function newId(): string {
  const now = Date.now();
  if (now > ms || ++count === MOST_PER_MS) {
    ms = Math.max(now, ms + 1);
    count = 0;
    const hex = ms.toString(16).padStart(12, '0');
    prefix = `${hex.slice(0, 8)}-${hex.slice(8)}-7`;
  }
  return prefix + COUNTS[count]! + randomUUID().slice(18);
}

/** The key for a new record that was given none. We make neither a number nor a key that the caller must give. */
export function makeKey({ object, fields, key }: CompiledObject): string | undefined {
  const { required, definition } = fields.get(key)!;
  const isNumber = object.idType === 'increments' || definition.type === 'number';
  return required || isNumber ? undefined : newId();
}
