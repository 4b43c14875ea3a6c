// Logic that needs the database, written without a connection. It is a generator that yields each statement and
// is given its result, so the same code can be run on knex's pool, on another library's connection, or synchronously.
import type { Result } from './result.js';

/**
 * Until the transaction ends, `share` keeps a row from being deleted, and `read` from being changed. `update` does so
 * too, and can be held by only one transaction. `delete` also keeps other rows from coming to point to it.
 * `skip` is `update`, but passes over rows that another transaction holds.
 */
export type Lock = 'none' | 'share' | 'read' | 'update' | 'delete' | 'skip';

export interface Statement {
  readonly sql: string;
  /** With none, a `?` is not a placeholder. */
  readonly params?: readonly unknown[];
  /** The lock that a SELECT takes. A call that only reads takes none. */
  readonly lock?: Lock;
  /** Whether this text will be run again, so that it is worth keeping prepared. The default is true. */
  readonly keep?: boolean;
  /** Set for a read that is as good outside the write's transaction, so that none is opened for its sake. */
  readonly withoutBegin?: boolean;
  /** Set where only its failure matters, so that whoever runs it need not wait for its result. */
  readonly isResultUnread?: boolean;
}

/** Work that can only be done asynchronously. It is not started where nobody can wait for it. */
export interface Wait {
  readonly start: () => Promise<unknown>;
}

/** Work that gives a `T`, once whoever runs it has answered what it needs. */
export type Steps<T, Need = Statement | Wait> = Generator<Need, T, unknown>;

export function* execute(statement: Statement): Steps<Result> {
  return (yield statement) as Result;
}

/** The rows of a statement that is run once. */
export function* queryRows(sql: string, params: readonly unknown[] = []): Steps<unknown[][]> {
  return (yield* execute({ sql, params, keep: false })).rows;
}

export function* waitFor<T>(start: () => Promise<T>): Steps<T> {
  return (yield { start }) as T;
}

/** The same steps, with each of their needs met by `meet`, which may have needs of its own. */
export function* relay<T, Need>(
  steps: Steps<T, Need>,
  meet: (need: Need) => Steps<unknown, Need>,
): Steps<T, Need> {
  let step = steps.next();
  while (!step.done) {
    let given: unknown;
    try {
      given = yield* meet(step.value);
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(given);
  }
  return step.value;
}

/**
 * Runs steps to their end. A need that `answer` fails to meet throws inside them. There is a promise to wait for
 * only if one of the answers was a promise.
 */
export function runSteps<T, Need>(steps: Steps<T, Need>, answer: (need: Need) => unknown): T | Promise<T> {
  const reached = advance(steps, answer, steps.next());
  return reached instanceof Promise ? finishLater(steps, answer, reached) : reached.value;
}

/** The end of some steps, or the answer that they are waiting for. */
type Reached<T> = IteratorReturnResult<T> | Promise<unknown>;

function advance<T, Need>(
  steps: Steps<T, Need>,
  answer: (need: Need) => unknown,
  from: IteratorResult<Need, T>,
): Reached<T> {
  let step = from;
  while (!step.done) {
    let given: unknown;
    try {
      given = answer(step.value);
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    if (given instanceof Promise) return given;
    step = steps.next(given);
  }
  return step;
}

async function finishLater<T, Need>(
  steps: Steps<T, Need>,
  answer: (need: Need) => unknown,
  pending: Promise<unknown>,
): Promise<T> {
  const resume = (given: unknown): IteratorResult<Need, T> => steps.next(given);
  const fail = (error: unknown): IteratorResult<Need, T> => steps.throw(error);
  let reached: Reached<T> = pending;
  while (reached instanceof Promise) reached = advance(steps, answer, await reached.then(resume, fail));
  return reached.value;
}
