// Calls the user's code that judges new records. It joins the write's transaction, unless nobody can wait for it.
import type { Contexts } from '../db/context.js';
import type { Transaction } from '../db/drivers/knex-transactions.js';
import { runSteps, waitFor, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import { isThenable } from '../schema/thenable.js';
import type { RegisteredObject } from './registered-object.js';

/** Yields each answer of the user's code, and is given what that comes to. */
type Validation = (trx: Transaction) => Steps<void, unknown>;

/** The part of an `ObjectRead` that runs the user's code. */
interface Caller {
  readonly unit: UnitOfWork;
  readonly registered: RegisteredObject;
  readonly core: {
    readonly contexts: Contexts;
    runCallbacks(unit: UnitOfWork, work: (trx: Transaction) => Promise<void>): Promise<void>;
  };
}

const standIns = new WeakSet<Transaction>();

/** Whether this only takes the place of a transaction, and throws at any use. */
export const isStandIn = (trx: Transaction): boolean => standIns.has(trx);

export function* runValidators(caller: Caller, validation: Validation): Steps<void> {
  const { core, unit } = caller;
  if (unit.isSynchronous) return runWithoutWaiting(caller, validation);
  const run = async (trx: Transaction): Promise<void> =>
    runSteps(validation(trx), (answer) => Promise.resolve(answer));
  yield* waitFor(() => core.runCallbacks(unit, run));
}

/** A query could end only after the write has. So `trx` throws, and so do the engine calls that would join it. */
function runWithoutWaiting({ core, unit, registered }: Caller, validation: Validation): void {
  let refusal: WritegateError | undefined;
  const refuse = (): never => {
    refusal ??= cannotWait(registered.name);
    throw refusal;
  };
  const trx = new Proxy(refuse, { get: refuse }) as unknown as Transaction;
  standIns.add(trx);
  const takeAnswer = (answer: unknown): unknown => {
    // Only a real promise is listened to, since a query builder would start if it were.
    if (answer instanceof Promise) answer.catch(() => undefined);
    // The code may have caught the refusal, and then its answer rests on a query that was never made.
    return refusal || isThenable(answer) ? refuse() : answer;
  };
  const { actor, reason, via, cause } = unit.ctx;
  unit.noteUserCode();
  void core.contexts.withinSync({ actor, reason, via, cause, trx }, () =>
    runSteps(validation(trx), takeAnswer),
  );
}

function cannotWait(object: string): WritegateError {
  const message = `A new ${object} cannot be judged on a synchronous connection, since its lifecycle's create.validate gives a promise or uses the database. Insert it through the engine.`;
  return new WritegateError('UNSUPPORTED_WRITE', message, { object });
}
