import type { Knex } from 'knex';
import type { Cause, Context } from '../../db/context.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { assertExpected } from '../../pipeline/expect.js';
import { findRecord, notFound, readForUpdate } from '../../pipeline/read.js';
import { asState } from '../../rules/machines.js';
import { actorIdOf } from '../../schema/actor.js';
import { WritegateError, type Problem } from '../../schema/errors.js';
import { invalidInput } from '../../schema/options.js';
import { isRow, sameValue, type Key, type Row } from '../../schema/row.js';
import { didYouMean, formatList, show } from '../../schema/wording.js';
import { readHistory } from '../../system/history.js';
import { checkInput } from '../runs/input.js';
import type { Transition } from './definition.js';
import { problemsFrom, type BoundLifecycle } from './lifecycle.js';

export interface FireOptions extends Pick<Context, 'actor' | 'trx' | 'onWarning' | 'skipAutomations'> {
  readonly input?: Readonly<Row>;
  /** Firing again with the same one changes nothing, and gives the record. */
  readonly requestId?: string;
  /** It is a `CONFLICT` unless the record is at this version, and has these values. */
  readonly expect?: { readonly version?: number; readonly values?: Readonly<Row> };
  /** Refuses a transition that is not manual, even to the system. */
  readonly manual?: boolean;
}

export interface Fired<R = Row> {
  record: R;
  version: number;
  /** Whether this `requestId` had been applied already. */
  replayed: boolean;
}

function assertWellFormed({ input, requestId, expect }: FireOptions): void {
  if (input !== undefined && !isRow(input))
    throw invalidInput(`input must be an object, not ${show(input)}.`);
  if (
    requestId !== undefined &&
    (typeof requestId !== 'string' || requestId === '' || requestId.length > 255)
  ) {
    throw invalidInput(`requestId must be text of 1 to 255 characters, not ${show(requestId)}.`);
  }
  if (
    expect !== undefined &&
    (!isRow(expect) ||
      !Number.isInteger(expect.version ?? 0) ||
      Object.keys(expect).some((key) => key !== 'version' && key !== 'values'))
  ) {
    throw invalidInput('expect must be { version, values }, and its version a whole number.');
  }
}

function refuse(code: 'GUARD_REJECTED' | 'INVALID_INPUT', subject: string, problems: Problem[]): void {
  const details = code === 'GUARD_REJECTED' ? { blockers: problems } : { fields: problems };
  if (problems.length > 0)
    throw new WritegateError(
      code,
      `${subject}: ${problems.map(({ message }) => message).join(' ')}`,
      details,
    );
}

const hasCallbacks = (transition: Transition): boolean =>
  ['guard', 'validate', 'route', 'set'].some((key) => key in transition);

/** Asks a transition's callbacks, and gives what to write. */
async function patchFor(
  lifecycle: BoundLifecycle,
  write: ObjectWrite,
  trx: Knex,
  subject: string,
  transition: Transition,
  record: Row,
  input: Row,
): Promise<Row> {
  const context = lifecycle.callbackContext(record, structuredClone(input), write.ctx.actor, trx);
  refuse('INVALID_INPUT', subject, problemsFrom(await transition.validate?.(context), 'invalid_input'));
  refuse('GUARD_REJECTED', subject, problemsFrom(await transition.guard?.(context), 'guard_rejected'));
  const targets = [transition.to].flat();
  const to = transition.route ? await transition.route(context) : targets[0]!;
  if (!targets.includes(to))
    throw new WritegateError(
      'INVALID_ROUTE',
      `${subject}: its route gave ${show(to)}, and must give one of ${formatList(targets)}.`,
    );
  const accepted = (transition.accept ?? [])
    .filter((name) => Object.hasOwn(input, name))
    .map((name) => [name, input[name]] as const);
  return {
    ...Object.fromEntries(accepted),
    ...(await transition.set?.(context)),
    [lifecycle.columns.field]: to,
  };
}

/** Makes a named transition. `more` is what Writegate's own callers add. */
export async function fire(
  lifecycle: BoundLifecycle,
  id: Key,
  name: string,
  options: FireOptions = {},
  more: { cause?: Cause; byTimer?: boolean } = {},
): Promise<Fired> {
  if (!isRow(options)) throw invalidInput(`The options must be an object, not ${show(options)}.`);
  const { input: given, requestId, expect, manual, ...rest } = options as FireOptions;
  const { object, transitions, columns, queue } = lifecycle;
  const { core } = queue;
  const resolved = core.contexts.resolve(rest);
  const ctx = {
    ...resolved,
    cause: more.cause ?? resolved.cause,
    expect: undefined,
    skipStateMachine: false,
  };
  const transition = transitions.get(name);
  const subject = `${object} ${show(id)}, ${String(name)}`;
  if (transition && !transition.manual && (manual === true || ctx.actor?.isSystem !== true)) {
    throw new WritegateError('NOT_MANUAL', `${subject}: only the system fires this transition.`, {
      transition: name,
    });
  }
  assertWellFormed(options);
  // A continuation's input is a result that has been stored already, and refusing it would strand the record.
  const input = (more.cause ? given : checkInput(given ?? {})) as Row;
  const callbacks = transition && hasCallbacks(transition);

  const work = async (write: ObjectWrite): Promise<Fired> => {
    const needsLock = callbacks === true || requestId !== undefined;
    if (needsLock) await write.unit.ensureOpen();
    const skipped = more.byTimer && ((await findRecord(write, id, 'skip')) ?? notFound(object, id));
    const patch = { [columns.field]: transition?.to };
    const found = skipped
      ? { previous: skipped }
      : ((await readForUpdate(write, id, patch)) ?? notFound(object, id));
    let record = found.previous;
    const [key, state, version] = [
      record[write.compiled.key] as Key,
      asState(record[columns.field]),
      lifecycle.versionOf(record),
    ];
    const history = requestId === undefined ? [] : await write.unit.run(readHistory(write.table, key, true));
    const earlier = history.find((entry) => entry.field === columns.field && entry.requestId === requestId);
    if (earlier) {
      const isSame =
        earlier.transition === name &&
        earlier.actorId === actorIdOf(ctx.actor) &&
        sameValue(earlier.input, input);
      if (isSame) return { record, version, replayed: true };
      throw new WritegateError(
        'REQUEST_REUSED',
        `${subject}: the requestId ${show(requestId)} was used for another request.`,
        { requestId },
      );
    }
    const assertVersion = (expected: number | undefined, actual: number): void => {
      if (expected === undefined || expected === actual) return;
      throw new WritegateError(
        'CONFLICT',
        `${subject}: the record is at version ${actual}, not ${expected}. Read it again.`,
        { expected, actual },
      );
    };
    assertVersion(expect?.version, version);
    if (expect?.values) assertExpected(write, record, expect.values);
    if (!transition)
      throw new WritegateError(
        'UNKNOWN_TRANSITION',
        `${subject}: there is no such transition.${didYouMean(name, transitions.keys())}`,
        { transition: name },
      );
    const from = [transition.from].flat();
    if (state === null || !from.includes(state)) {
      throw new WritegateError(
        'INVALID_STATE',
        `${subject}: the record is ${show(state)}, and this starts from ${formatList(from)}.`,
        { state, from },
      );
    }
    const ask = (trx: Knex): Promise<Row> =>
      patchFor(lifecycle, write, trx, subject, transition, record, input);
    const data = await (callbacks ? lifecycle.runCallbacks(write, ask) : ask(core.database.knex));
    // A callback shares the transaction, so the lock does not keep it from writing this very record.
    if (callbacks) record = (await findRecord(write, key, 'update')) ?? notFound(object, id);
    assertVersion(version, lifecycle.versionOf(record));

    const firing = {
      field: columns.field,
      transition: name,
      input,
      requestId,
      restartsWait: more.byTimer,
    };
    const step = await write.forObject(write.registered, {
      ...ctx,
      source: 'transition',
      trusted: Object.keys(data),
      firing,
    });
    const stored = await step.apply({ ...found, previous: record, data });
    return { record: stored, version: version + 1, replayed: false };
  };
  return core.write(object, ctx, work);
}
