// Publishes refused writes on `node:diagnostics_channel`. Messages and constraints may quote values, so they are left out.
import { channel } from 'node:diagnostics_channel';
import { detached } from '../db/ambient.js';
import { DatabaseError } from '../db/failures.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { actorIdOf } from '../schema/actor.js';
import type { ErrorCode } from '../schema/error-codes.js';
import { ValidationError, WritegateError, type Problem } from '../schema/errors.js';
import type { Key } from '../schema/row.js';
import type { Source } from '../system/history.js';
import type { Change } from './change.js';
import type { WriteContext } from './write-context.js';

/** What `writegate:refusal` publishes: a call has been refused, or one row of an import or an undo. */
export interface RefusalMessage {
  readonly object: string;
  readonly code: ErrorCode;
  readonly problems: readonly Pick<Problem, 'field' | 'code' | 'rule'>[];
  /** How many rows were refused. `problems` and `ids` cover the first 100. */
  readonly count: number;
  /** The stored records that were refused, as far as they are known. */
  readonly ids: readonly Key[];
  readonly event: Change['event'] | null;
  /** The transition that was asked for. */
  readonly transition: string | null;
  readonly source: Source;
  readonly actorId: string | null;
}

/** What the code that meets a refusal may know, and its error does not say. */
type Facts = Partial<Pick<RefusalMessage, 'ids' | 'event' | 'transition' | 'source'>>;

type Caller = Pick<WriteContext, 'actor' | 'source' | 'isDryRun'>;

/** The errors that say no to a write. The others say that the program or the database has failed. */
const REFUSING: ReadonlySet<ErrorCode> = new Set<ErrorCode>([
  'VALIDATION_FAILED',
  'INVALID_INPUT',
  'INPUT_TOO_LARGE',
  'INVALID_STATE',
  'UNKNOWN_TRANSITION',
  'GUARD_REJECTED',
  'NOT_MANUAL',
  'REQUEST_REUSED',
  'RECORD_NOT_FOUND',
  'PERMISSION_DENIED',
  'UNIQUE_VIOLATION',
  'CONSTRAINT_VIOLATION',
  'DELETE_RESTRICTED',
]);

const refusalChannel = channel('writegate:refusal');
const noted = new WeakMap<WritegateError, Facts>();
/** The refusal of a write that a callback makes may pass through the write around it too. */
const published = new WeakSet<WritegateError>();
const heldRows = new WeakMap<UnitOfWork, RefusalMessage[]>();

function isRefusal(error: unknown): error is WritegateError {
  if (!(error instanceof WritegateError)) return false;
  // An `expect` that is not met names its field. Any other conflict is a lost race.
  if (error.code === 'CONFLICT') return !(error instanceof DatabaseError) && 'field' in error.details;
  return REFUSING.has(error.code);
}

/** Adds to what will be published of an error. */
export function noteRefusal(error: unknown, facts: Facts): void {
  if (refusalChannel.hasSubscribers && isRefusal(error)) noted.set(error, { ...facts, ...noted.get(error) });
}

/** Publishes the error that a call has ended with, if it is a refusal. */
export function publishRefusal(object: string, caller: Caller, error: unknown): void {
  if (!refusalChannel.hasSubscribers || caller.isDryRun || !isRefusal(error) || published.has(error)) return;
  published.add(error);
  const { code, details } = error;
  const isInvalid = error instanceof ValidationError;
  const subject = isInvalid ? error.object : object;
  const isAboutId = details.object === subject && ['string', 'number'].includes(typeof details.id);
  publish({
    ...toMessage(subject, caller, code, listProblems(error)),
    count: isInvalid ? error.count : 1,
    ids: isAboutId ? [details.id as Key] : [],
    ...noted.get(error),
  });
}

/** Keeps the refusal of a row that fails by itself until its call has ended, since the attempt may yet be run again. */
export function holdRefusedRow(
  { unit, registered, ctx }: { unit: UnitOfWork; registered: { name: string }; ctx: Caller },
  problems: readonly Problem[],
  facts: Facts,
): void {
  if (!refusalChannel.hasSubscribers || ctx.isDryRun) return;
  const held = heldRows.get(unit) ?? [];
  heldRows.set(unit, held);
  held.push({ ...toMessage(registered.name, ctx, 'VALIDATION_FAILED', problems), ...facts });
}

/** It does not wait for a commit, since an atomic import is rolled back because of these very rows. */
export function publishRefusedRows(unit: UnitOfWork): void {
  if (!refusalChannel.hasSubscribers) return;
  for (const message of heldRows.get(unit) ?? []) publish(message);
}

function listProblems(error: WritegateError): readonly Problem[] {
  if (error instanceof ValidationError) return error.fields;
  const { blockers, fields } = error.details;
  const listed = (blockers ?? fields ?? []) as (Problem | string)[];
  // A unique violation lists only the names of its fields.
  return listed.map((each) =>
    typeof each === 'string' ? { field: each, code: 'unique_violation', message: '' } : each,
  );
}

function toMessage(
  object: string,
  caller: Caller,
  code: ErrorCode,
  problems: readonly Problem[],
): RefusalMessage {
  return {
    object,
    code,
    problems: problems.map(({ field, code, rule }) =>
      rule === undefined ? { field, code } : { field, code, rule },
    ),
    count: 1,
    ids: [],
    event: null,
    transition: null,
    source: caller.source ?? 'write',
    actorId: actorIdOf(caller.actor),
  };
}

/** A subscriber's own calls must not join the caller's transaction. */
function publish(message: RefusalMessage): void {
  detached(() => refusalChannel.publish(message));
}
