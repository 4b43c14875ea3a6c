import { messageOf, ValidationError, WritegateError } from '../schema/errors.js';
import type { Logger } from '../schema/logger.js';
import type { ErrorBody } from './wire.js';

const STATUSES: Record<number, string> = {
  400: 'VALIDATION_FAILED INVALID_INPUT INVALID_FILTER INVALID_FILE INVALID_STATE UNKNOWN_TRANSITION GUARD_REJECTED STACK_LIMIT_EXCEEDED PARENT_RUN_NOT_FOUND',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED NOT_MANUAL',
  404: 'ROUTE_NOT_FOUND OBJECT_NOT_FOUND FIELD_NOT_FOUND RECORD_NOT_FOUND JOB_NOT_FOUND RUN_NOT_FOUND LIFECYCLE_NOT_FOUND WORKFLOW_NOT_FOUND',
  409: 'CONFLICT UNIQUE_VIOLATION DELETE_RESTRICTED REQUEST_REUSED ALREADY_REVERTED RUN_SETTLED',
  413: 'BODY_TOO_LARGE INPUT_TOO_LARGE',
  415: 'UNSUPPORTED_MEDIA_TYPE',
};

/** The database's own words may show its tables and data, so these get ours. */
const VEILED: Record<string, [status: number, message: string]> = {
  CONSTRAINT_VIOLATION: [400, 'The database refused the write.'],
  DATABASE_UNAVAILABLE: [503, 'The database is not available.'],
  DATABASE_FULL: [507, 'The database is full.'],
};

export function answer(body: unknown, status = 200): Response {
  const headers = {
    'content-type': 'application/json; charset=utf-8',
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
  };
  return new Response(JSON.stringify(body), { status, headers });
}

/** The answer to anything thrown. What is not the caller's fault goes to the logger, and not to the caller. */
export function errorAnswer(error: unknown, logger: Required<Logger>): Response {
  const code = error instanceof WritegateError ? error.code : 'INTERNAL_ERROR';
  const known = Object.entries(STATUSES).find(([, codes]) => codes.split(' ').includes(code));
  if (!known || !(error instanceof WritegateError)) {
    logger.error(`A request failed: ${messageOf(error)}`, { error });
    const [status, message] = VEILED[code] ?? [500, 'The server could not do this. Its log has the reason.'];
    return answer({ error: message, code } satisfies ErrorBody, status);
  }
  const { message, details } = error;
  const body = {
    error: message,
    code,
    ...(error instanceof ValidationError ? { object: error.object, fields: error.fields } : details),
  };
  if (code === 'UNIQUE_VIOLATION')
    Object.assign(body, {
      fields: (details.fields as string[]).map((field) => ({ field, code: 'unique_violation', message })),
    });
  return answer(body, Number(known[0]));
}
