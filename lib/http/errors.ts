import { describeFailure } from '../operations/failures.js';
import type { Logger } from '../schema/logger.js';

export function answer(body: unknown, status = 200): Response {
  const headers = {
    'content-type': 'application/json; charset=utf-8',
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
  };
  return new Response(JSON.stringify(body), { status, headers });
}

export function errorAnswer(error: unknown, logger: Required<Logger>): Response {
  const { body, status } = describeFailure(error, logger);
  return answer(body, status);
}
