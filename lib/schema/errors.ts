import type { ErrorCode, ProblemCode } from './error-codes.js';
import { findReachable } from './graphs.js';

/** Every error that Writegate throws. Branch on `code`, which is stable; `details` holds the facts. */
export class WritegateError extends Error {
  override name = 'WritegateError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: Readonly<Record<string, unknown>> = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** One thing wrong with a write, or worth a warning. */
export interface Problem {
  /** The field, or `_record` for the record as a whole. */
  field: string;
  /** A lifecycle's guards and validators may give codes of their own. */
  code: ProblemCode | (string & {});
  message: string;
  /** The name of the rule that found it. */
  rule?: string;
  /** The facts, such as `{ from, to, allowed }`. */
  constraint?: Record<string, unknown>;
  /** The row's position in a batch. */
  index?: number;
  /** The row's key, in a write to many stored rows. */
  recordId?: string | number;
}

/** A refused write, with all of its problems. */
export class ValidationError extends WritegateError {
  override name = 'ValidationError';
  declare readonly code: 'VALIDATION_FAILED';
  /** How many rows were refused. `fields` covers the first 100 of them. */
  readonly count: number;

  constructor(
    readonly object: string,
    readonly fields: Problem[],
    { id, count = 1 }: { id?: string | number; count?: number } = {},
  ) {
    super('VALIDATION_FAILED', summarize(id === undefined ? object : `${object} ${id}`, fields, count));
    this.count = count;
  }

  /** The refusal behind an error, however a data layer has wrapped it. Undefined for any other error. */
  static from(error: unknown): ValidationError | undefined {
    const found = findWritegateError(error);
    return found instanceof ValidationError ? found : undefined;
  }
}

/** Where Drizzle, TypeORM, Sequelize and Prisma keep a driver's error. */
const WRAPPED_IN = ['cause', 'driverError', 'parent', 'meta', 'writegate'];

/** Our own error, in an error or anywhere inside it. */
export function findWritegateError(error: unknown): WritegateError | undefined {
  const listInner = (outer: unknown): unknown[] =>
    typeof outer === 'object' && outer !== null
      ? WRAPPED_IN.map((key) => (outer as Record<string, unknown>)[key])
      : [];
  return findReachable([error], listInner)
    .values()
    .find((each) => each instanceof WritegateError);
}

const PROBLEMS_IN_MESSAGE = 5;

function summarize(subject: string, problems: readonly Problem[], count: number): string {
  const shown = problems.slice(0, PROBLEMS_IN_MESSAGE).map(({ index, recordId, message }) => {
    if (index !== undefined) return `[row ${index}] ${message}`;
    return recordId === undefined ? message : `[${recordId}] ${message}`;
  });
  if (problems.length > shown.length) shown.push('More are listed in `fields`.');
  return `${subject}: ${count > 1 ? `${count} rows were refused. ` : ''}${shown.join(' ')}`;
}

/** One thing wrong with a definition. */
export interface SchemaProblem {
  /** Where, such as `validations[0].transitions.open`. */
  path: string;
  message: string;
}

/** A definition that does not load, with all of its problems. */
export class SchemaError extends WritegateError {
  override name = 'SchemaError';
  declare readonly code: 'INVALID_SCHEMA';

  constructor(
    subject: string,
    readonly problems: SchemaProblem[],
  ) {
    const lines = problems.map(({ path, message }) => `\n  ${path === '' ? '' : `${path}: `}${message}`);
    super('INVALID_SCHEMA', `The definition of ${subject} is not valid:${lines.join('')}`);
  }
}

/** The message of anything thrown. */
export function messageOf(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message;
  if (typeof message === 'string') return message;
  return typeof error === 'object' && error !== null
    ? 'Something that is not an Error was thrown.'
    : String(error);
}

/** Whether something thrown is a Writegate error with this code. */
export function hasCode(error: unknown, code: ErrorCode): error is WritegateError {
  return error instanceof WritegateError && error.code === code;
}
