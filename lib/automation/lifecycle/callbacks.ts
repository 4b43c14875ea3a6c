// How a lifecycle's callbacks are called, and how their answers are read.
import type { Knex } from 'knex';
import type { Transaction } from '../../db/drivers/knex-transactions.js';
import type { Problem } from '../../schema/errors.js';
import type { Services } from '../runs/definition.js';
import type { CallbackContext, LifecycleDefinition, Objections } from './definition.js';

declare module './definition.js' {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- an augmentation must repeat the type parameters
  interface CallbackContext<R, P, I> {
    /** The write's transaction, guarded. In `view`, which writes nothing, it may be the knex instance itself. */
    readonly trx: Knex;
  }
}

/** What an engine gives to callbacks. */
export interface CallbackHost {
  readonly services: Services;
  readonly guardTransaction: (trx: Transaction) => Transaction;
}

/** A callback gets its own copy of the record, so that it cannot change what the write is judged against. */
export function toCallbackContext(
  { definition, host }: { readonly definition: LifecycleDefinition; readonly host: CallbackHost },
  { record, input, actor, trx }: Pick<CallbackContext, 'record' | 'input' | 'actor' | 'trx'>,
): CallbackContext {
  const { parameters = {} } = definition;
  return { record: { ...record }, input, actor, parameters, services: host.services, trx };
}

/** What a guard or a validator gave, as problems. `code` is for those that name none. */
export function toProblems(given: Objections, code: string): Problem[] {
  if (given === false) return [{ field: '_record', code, message: 'This is not allowed now.' }];
  const problems: Problem[] = [];
  for (const objection of [given].flat()) {
    if (!objection || objection === true) continue;
    const details = typeof objection === 'string' ? { message: objection } : objection;
    problems.push({
      field: details.field ?? '_record',
      code: details.code ?? code,
      message: details.message,
    });
  }
  return problems;
}
