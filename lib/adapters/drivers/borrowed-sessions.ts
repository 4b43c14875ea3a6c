// A session for one statement, on a connection of knex's.
import type { Connection } from '../../db/drivers/driver.js';
import { clientOf } from '../knex/knex-internals.js';
import type { CaptureGuard } from './capture-guard.js';
import { borrowMysqlSession } from './mysql/session.js';
import { borrowPgSession } from './postgres/pg.js';
import { sessionsInUse, type BorrowedSession, type Session } from './session.js';
import { borrowSqliteSession } from './sqlite/knex-session.js';

type Borrow = (guard: CaptureGuard, connection: Connection) => BorrowedSession;

/** By the name of knex's driver. */
const BORROWERS: Record<string, Borrow> = {
  pg: borrowPgSession,
  mysql2: borrowMysqlSession,
  'better-sqlite3': borrowSqliteSession,
};

export async function withSession<T>(
  guard: CaptureGuard,
  connection: Connection,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const inUse = sessionsInUse.get(connection);
  if (inUse) return work(inUse);
  const borrow = BORROWERS[clientOf(guard.core.database.knex).driverName]!;
  const { session, giveBack } = borrow(guard, connection);
  sessionsInUse.set(connection, session);
  try {
    return await work(session);
  } finally {
    sessionsInUse.delete(connection);
    await giveBack();
  }
}
