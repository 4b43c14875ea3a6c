// How often a thing is tried, and how long the waits between its tries are.
import type { RetryPolicy } from './definition.js';

const HOUR_MS = 3_600_000;

export function mostAttempts({ attempts = 3 }: RetryPolicy = {}): number {
  return attempts;
}

/** The wait after this many failed tries. */
export function waitAfter(failures: number, policy: RetryPolicy = {}): number {
  const { backoffMs = 1000, factor = 2, maxMs = Math.max(backoffMs, HOUR_MS) } = policy;
  // After enough failures the power is infinite, and zero times that is not a number.
  if (backoffMs === 0) return 0;
  return Math.min(maxMs, backoffMs * factor ** (failures - 1));
}
