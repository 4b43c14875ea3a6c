// A connection in a transaction is shared with knex, which sends statements of its own there: the user's
// queries, savepoints, and the COMMIT. Each of them waits for its turn, so none can land in the middle of a write.
import { WritegateError } from '../schema/errors.js';
import type { Dialect } from './dialects/dialect.js';
import type { Connection } from './drivers/driver.js';
import {
  clientIdentity,
  interceptStatements,
  openHandle,
  wasAnsweredByRollback,
  type KnexStatement,
  type Knex,
  type Transaction,
} from './drivers/knex-transactions.js';
import { DatabaseError, translate } from './failures.js';
import { OpenTransaction, transactionClosed } from './open-transaction.js';
import { UserScope, type Scope } from './scope.js';

const READS = /^\s*select\b/i;
const IS_DDL = /^\s*(create|alter|drop|rename|truncate)\b/i;
const BEGINS = /^\s*(begin|start\s+transaction)\b/i;
const COMMITS = /^\s*(commit|end)\b/i;
const ROLLS_BACK = /^\s*(rollback|abort)\b(?!.*\bto\b)/i;
const ROLLS_BACK_TO_SAVEPOINT = /^\s*rollback\b.*\bto\b/i;
const MAKES_SAVEPOINT = /^\s*savepoint\b/i;

/** The user's own transactions that a call has joined, until knex ends them. */
const callersTransactions = new WeakMap<Connection, OpenTransaction>();

/** The connections whose transaction a DDL statement has committed, though knex takes it to be open still. */
const committedByDdl = new WeakSet<Connection>();

/** Whether a connection is out of its transaction for that reason, and so not through a rollback. It answers so once. */
export const wasCommittedByDdl = (connection: Connection): boolean => committedByDdl.delete(connection);

/** From now on, the statements of this knex instance or transaction take turns with our writes. */
export function shareConnections(knex: Knex, dialect: Dialect): void {
  interceptStatements(knex, (statement) => {
    const { client, connection } = statement;
    if (dialect.ddlCommits) noteDdl(statement);
    const own = UserScope.ofClient(client);
    const transaction = own?.transaction ?? callersTransactions.get(connection);
    if (!transaction) return statement.send();
    const { turns } = UserScope.openOn(connection) ?? own ?? transaction;
    return turns.take(() => sendInTurn(statement, transaction, dialect), READS.test(statement.sql));
  });
}

function noteDdl({ sql, connection, isInTransaction }: KnexStatement): void {
  if (!isInTransaction) return;
  if (IS_DDL.test(sql)) committedByDdl.add(connection);
  else if (BEGINS.test(sql) || COMMITS.test(sql) || ROLLS_BACK.test(sql)) committedByDdl.delete(connection);
}

export function trackTransaction(connection: Connection): OpenTransaction {
  return callersTransactions.getOrInsertComputed(
    connection,
    () => new OpenTransaction(connection, true, false),
  );
}

/** The scope in which a call on `trx` takes its turn. `connection` is that transaction's. */
export function joinTransaction(trx: Transaction, connection: Connection): Scope {
  if (trx.isCompleted()) throw transactionClosed();
  const scope = UserScope.openOn(connection) ?? UserScope.ofClient(clientIdentity(trx));
  if (scope) return scope;
  const transaction = trackTransaction(connection);
  return { trx, transaction, turns: transaction.turns };
}

/** The scope for a transaction that another data layer has begun on a connection, and will end with `endTransaction`. */
export async function adoptTransaction(
  { knex, dialect }: { knex: Knex; dialect: Dialect },
  connection: Connection,
): Promise<Scope> {
  shareConnections(knex, dialect);
  const transaction = trackTransaction(connection);
  const refuse = (): Promise<void> =>
    Promise.reject(
      new WritegateError('INVALID_INPUT', 'Only the data layer that began this transaction can end it.'),
    );
  const trx = await openHandle(knex, connection, {
    executionPromise: new Promise(() => undefined),
    parentTransaction: undefined,
    isCompleted: () => transaction.hasEnded,
    commit: refuse,
    rollback: refuse,
  });
  return { trx, transaction, turns: transaction.turns };
}

/**
 * What must finish before a connection from the pool is free. knex waits five seconds for a ROLLBACK, and then
 * gives the connection back, though a write that waits for a lock may still be ahead of that ROLLBACK.
 */
export function unfinishedWorkOn(connection: Connection): Promise<void> | undefined {
  return callersTransactions.get(connection)?.turns.drain();
}

async function sendInTurn(
  statement: KnexStatement,
  transaction: OpenTransaction,
  dialect: Dialect,
): Promise<unknown> {
  const { sql, isInTransaction } = statement;
  if (COMMITS.test(sql)) return commit(statement, transaction);
  if (ROLLS_BACK.test(sql) || BEGINS.test(sql)) {
    endTransaction(transaction, false);
    return statement.send();
  }
  if (isInTransaction && !ROLLS_BACK_TO_SAVEPOINT.test(sql)) assertNotRolledBack(transaction);
  try {
    const result = await statement.send();
    if (MAKES_SAVEPOINT.test(sql)) transaction.noteSavepoint(readSavepointName(sql));
    else if (ROLLS_BACK_TO_SAVEPOINT.test(sql)) transaction.noteRollbackTo(readSavepointName(sql));
    return result;
  } catch (thrown) {
    const error = translate(dialect, thrown);
    if (error instanceof DatabaseError && error.diagnosis.fatal) transaction.failure ??= error;
    throw thrown;
  }
}

export function readSavepointName(sql: string): string {
  return /(\w*)\W*$/.exec(sql)![1]!.toLowerCase();
}

async function commit(statement: KnexStatement, transaction: OpenTransaction): Promise<unknown> {
  let hasCommitted = false;
  try {
    if (transaction.failure) await statement.send('rollback').catch(() => undefined);
    assertNotRolledBack(transaction);
    const result = await statement.send();
    hasCommitted = !wasAnsweredByRollback(result);
    return result;
  } finally {
    endTransaction(transaction, hasCommitted);
  }
}

export function endTransaction(transaction: OpenTransaction, hasCommitted: boolean): void {
  if (callersTransactions.get(transaction.connection) === transaction) {
    callersTransactions.delete(transaction.connection);
  }
  transaction.end(hasCommitted);
}

/** It throws a copy, since knex puts the statement in front of an error's message. */
function assertNotRolledBack({ failure }: OpenTransaction): void {
  if (failure)
    throw new WritegateError(failure.code, failure.message, failure.details, { cause: failure.cause });
}
