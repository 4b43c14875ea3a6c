// A caller's options for `fire`, checked and turned into a request.
import type { Context } from '../../db/context.js';
import { WritegateError } from '../../schema/errors.js';
import { Is, optionsChecker } from '../../schema/options.js';
import type { Key, Row } from '../../schema/row.js';
import { show } from '../../schema/wording.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { noteRefusal, publishRefusal } from '../../pipeline/refusal-channel.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { checkInput } from '../runs/input.js';
import type { CompiledLifecycle } from './lifecycle.js';

interface Expected {
  readonly version?: number;
  readonly values?: Readonly<Row>;
}

export interface FireOptions<I = Row> extends Pick<
  Context,
  'actor' | 'trx' | 'reason' | 'via' | 'onWarning' | 'skipAutomations'
> {
  readonly input?: Readonly<I>;
  /** Firing again with the same one changes nothing, and gives the record. */
  readonly requestId?: string;
  /** It is a `CONFLICT` unless the record is at this version, and has these values. */
  readonly expect?: Expected;
  /** Refuses a transition that is not manual, even to the system. */
  readonly manual?: boolean;
  /** Gives or throws what the transition would, and then takes back all that it and its callbacks have written. */
  readonly dryRun?: boolean;
}

/** One transition of one record, as a caller, a timer or an effect asks for it. */
export interface FireRequest {
  readonly lifecycle: CompiledLifecycle;
  readonly id: Key;
  /** The transition's name. A caller's may not be one. */
  readonly name: string;
  readonly input: Row;
  readonly requestId?: string;
  readonly expect?: Expected;
  /** Whether the record starts to wait for its timers anew, even if its state stays the same. */
  readonly restartsWait?: boolean;
  /** Whether the input is an effect's result. */
  readonly followsEffect?: boolean;
}

// A caller may pass the context of their other writes whole. Its values are checked when it is resolved.
const checkFireOptions = optionsChecker<FireOptions & Omit<Context, 'expect'>>('the options', {
  input: Is.object,
  requestId: Is.identifier,
  expect: Is.object,
  manual: Is.flag,
  dryRun: Is.flag,
  actor: Is.anything,
  trx: Is.anything,
  reason: Is.anything,
  via: Is.anything,
  onWarning: Is.anything,
  skipAutomations: Is.anything,
  skipStateMachine: Is.anything,
  preserveAudit: Is.anything,
});

const checkExpected = optionsChecker<Expected>('expect', {
  version: { expected: 'a whole number', accepts: Number.isInteger },
  values: Is.object,
});

/** How an error's message begins. */
export function describeRequest({
  lifecycle,
  id,
  name,
}: Pick<FireRequest, 'lifecycle' | 'id' | 'name'>): string {
  return `${lifecycle.object} ${show(id)}, ${String(name)}`;
}

/** Has the refusal that is published for an error say which transition of which record it was. */
export function noteRequest(error: unknown, { id, name }: Pick<FireRequest, 'id' | 'name'>): void {
  const ids = ['string', 'number'].includes(typeof id) ? [id] : [];
  noteRefusal(error, { ids, event: 'update', transition: name, source: 'transition' });
}

/** Checks all of a call to `fire` that can be checked without its record. */
export function checkRequest(
  { contexts }: EngineCore,
  lifecycle: CompiledLifecycle,
  id: Key,
  name: string,
  options: FireOptions | undefined,
): { request: FireRequest; ctx: WriteContext } {
  const { input = {}, requestId, expect, manual, dryRun, ...given } = checkFireOptions(options);
  const resolved = contexts.resolve(given);
  const ctx = dryRun ? { ...resolved, isDryRun: true } : resolved;
  const mayFireAny = ctx.actor?.isSystem === true && manual !== true;
  if (lifecycle.transitions.get(name)?.manual === false && !mayFireAny) {
    const message = `${describeRequest({ lifecycle, id, name })}: only the system fires this transition.`;
    const error = new WritegateError('NOT_MANUAL', message, { transition: name });
    noteRequest(error, { id, name });
    publishRefusal(lifecycle.object, ctx, error);
    throw error;
  }
  const request = {
    lifecycle,
    id,
    name,
    input: checkInput(input) as Row,
    requestId,
    expect: checkExpected(expect),
  };
  return { request, ctx };
}
