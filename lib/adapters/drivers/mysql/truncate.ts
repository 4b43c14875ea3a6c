import { FAULT_STATES } from '../../../db/dialects/capture/mysql-protocol.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';

const TRUNCATES = /\btruncate\b(?!\s*\()/i;

/** A truncate fires no trigger, so it can only be told by its text. */
export function refuseTruncate({ catalog }: EngineCore, sql: string): void {
  if (!TRUNCATES.test(sql)) return;
  const names = [...sql.matchAll(/`([^`]+)`|[\w$\u0080-\uffff]+/g)].map(([word, quoted]) => quoted ?? word);
  if (names.some((name) => catalog.claims.named(name).length > 0))
    throw Object.assign(new Error('writegate: a truncate cannot be judged'), {
      sqlState: FAULT_STATES.truncate,
    });
}
