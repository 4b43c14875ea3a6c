import { randomUUID } from 'node:crypto';

const MOST_PER_MS = 0x1000;
const COUNTS = Array.from({ length: MOST_PER_MS }, (_, i) => i.toString(16).padStart(3, '0'));
let [ms, count, prefix] = [0, 0, ''];

/** A version 7 UUID. Those of one process ascend, so new rows land at the end of an index. */
export function newId(): string {
  const now = Date.now();
  if (now > ms || ++count === MOST_PER_MS) {
    [ms, count] = [Math.max(now, ms + 1), 0];
    const hex = ms.toString(16).padStart(12, '0');
    prefix = `${hex.slice(0, 8)}-${hex.slice(8)}-7`;
  }
  return prefix + COUNTS[count]! + randomUUID().slice(18);
}
