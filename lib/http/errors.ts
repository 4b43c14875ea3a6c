import { describeFailure } from '../operations/failures.js';
import type { Logger } from '../schema/logger.js';

export function answer(body: unknown, status = 200, more: Record<string, string> = {}): Response {
  const headers = {
    'content-type': 'application/json; charset=utf-8',
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
    ...more,
  };
  return new Response(JSON.stringify(body), { status, headers });
}

/** The header of an answer that has one record, unless the actor may not read it. */
export const etagHeader = ({ etag }: { etag?: string }): Record<string, string> => (etag ? { etag } : {});

/** Unlike `Basic`, it makes no browser ask for a password. */
const CHALLENGE = { 'www-authenticate': 'Bearer realm="writegate"' };

export function errorAnswer(error: unknown, logger: Required<Logger>): Response {
  const { body, status } = describeFailure(error, logger);
  return answer(body, status, status === 401 ? CHALLENGE : {});
}
