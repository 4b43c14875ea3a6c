// What a caller is told of an error.
import type { ErrorCode } from '../schema/error-codes.js';
import { messageOf, ValidationError, WritegateError } from '../schema/errors.js';
import type { Logger } from '../schema/logger.js';
import { StaleTag } from './expected.js';
import type { ErrorBody } from './wire.js';

/** The HTTP status of each code. From 500 on, it is not the caller's fault. */
export const STATUSES: Readonly<Record<ErrorCode, number>> = {
  VALIDATION_FAILED: 400,
  INVALID_INPUT: 400,
  INVALID_FILTER: 400,
  INVALID_FILE: 400,
  INVALID_STATE: 400,
  UNKNOWN_TRANSITION: 400,
  GUARD_REJECTED: 400,
  STACK_LIMIT_EXCEEDED: 400,
  PARENT_RUN_NOT_FOUND: 400,
  CONSTRAINT_VIOLATION: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_MANUAL: 403,
  ROUTE_NOT_FOUND: 404,
  OBJECT_NOT_FOUND: 404,
  FIELD_NOT_FOUND: 404,
  RECORD_NOT_FOUND: 404,
  JOB_NOT_FOUND: 404,
  RUN_NOT_FOUND: 404,
  LIFECYCLE_NOT_FOUND: 404,
  WORKFLOW_NOT_FOUND: 404,
  CONFLICT: 409,
  UNIQUE_VIOLATION: 409,
  DELETE_RESTRICTED: 409,
  REQUEST_REUSED: 409,
  ALREADY_REVERTED: 409,
  RUN_SETTLED: 409,
  BODY_TOO_LARGE: 413,
  INPUT_TOO_LARGE: 413,
  UNSUPPORTED_MEDIA_TYPE: 415,
  TABLE_MISSING: 500,
  COLUMN_MISSING: 500,
  MIGRATION_MISSING: 500,
  FORMAT_TOO_NEW: 500,
  INVALID_SCHEMA: 500,
  INVALID_CONFIG: 500,
  INVALID_ROUTE: 500,
  UNSUPPORTED_WRITE: 500,
  TRANSACTION_CLOSED: 500,
  IMPORT_FAILED: 500,
  DATABASE_ERROR: 500,
  DATABASE_UNAVAILABLE: 503,
  DATABASE_FULL: 507,
};

const SERVER_FAULT = 'The server could not do this. Its log has the reason.';

/** The database's own words may show its tables and data, so the caller gets these in their place. */
const SAFE_MESSAGES: Readonly<Partial<Record<ErrorCode, string>>> = {
  CONSTRAINT_VIOLATION: 'The database refused the write.',
  DATABASE_UNAVAILABLE: 'The database is not available.',
  DATABASE_FULL: 'The database is full.',
};

function toBody(error: WritegateError): ErrorBody {
  const { message, code, details } = error;
  if (error instanceof ValidationError)
    return { error: message, code, object: error.object, fields: error.fields };
  const body: ErrorBody = { error: message, code, ...details };
  if (code === 'UNIQUE_VIOLATION') {
    body.fields = (details.fields as string[]).map((field) => ({ field, code: 'unique_violation', message }));
  }
  return body;
}

export interface Failure {
  readonly body: ErrorBody;
  readonly status: number;
}

/** Takes anything thrown. What is not the caller's fault goes to the logger, and not to the caller. */
export function describeFailure(error: unknown, logger: Required<Logger>): Failure {
  const withhold = (body: ErrorBody, status: number): Failure => {
    logger.error(`A request failed: ${messageOf(error)}`, { error });
    return { body, status };
  };
  if (!(error instanceof WritegateError))
    return withhold({ error: SERVER_FAULT, code: 'INTERNAL_ERROR' }, 500);
  const { code } = error;
  // A program without types may have made an error with a code of its own.
  const status = error instanceof StaleTag ? 412 : (STATUSES[code] ?? 500);
  // One that names no fields, such as that of a deferred constraint, is in the database's own words.
  if (code === 'UNIQUE_VIOLATION' && !error.details.fields)
    return withhold({ error: 'Another record has the same unique key.', code }, status);
  const safeMessage = SAFE_MESSAGES[code] ?? (status >= 500 ? SERVER_FAULT : undefined);
  return safeMessage ? withhold({ error: safeMessage, code }, status) : { body: toBody(error), status };
}
