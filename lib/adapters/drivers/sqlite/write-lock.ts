import type { Database } from '../../../db/database.js';
import { listBorrowed } from '../../../db/drivers/knex-pool.js';
import { WritegateError } from '../../../schema/errors.js';
import { isBusy, type NativeDatabase } from './native.js';

const HELD_HERE =
  'The database is locked by an open transaction of this same process, which cannot end while a synchronous write waits for it. Write through that transaction, or after it.';

/** Whether one of the engine's own connections is in a transaction. */
export const isHeldByEngine = ({ knex }: Database): boolean =>
  (listBorrowed(knex) as NativeDatabase[]).some(({ inTransaction }) => inTransaction);

/** Keeps a guarded connection from blocking the event loop over a lock whose holder needs that loop to let it go. */
export class WriteLock {
  constructor(
    private readonly database: Database,
    private readonly db: NativeDatabase,
  ) {
    database.neighbours.add(db);
  }

  /** Runs what may need the lock. */
  take<T>(run: () => T): T {
    const { database, db } = this;
    if (!isHeldByEngine(database) && !database.neighbours.hasTransaction(db)) return run();
    const timeout = db.prepare('pragma busy_timeout').pluck().get() as number;
    db.exec('pragma busy_timeout = 0');
    try {
      return run();
    } catch (error) {
      throw isBusy(error) ? new WritegateError('CONFLICT', HELD_HERE, {}, { cause: error }) : error;
    } finally {
      if (db.open) db.exec(`pragma busy_timeout = ${timeout}`);
    }
  }

  leave(): void {
    this.database.neighbours.delete(this.db);
  }
}
