// SQLite has one write lock, and a synchronous connection can wait for it only by blocking the event loop. So where
// the application writes through such a connection, the engine's own writes keep out of its way.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from './drivers/driver.js';
import { acquire, release } from './drivers/knex-pool.js';
import type { Knex } from './drivers/knex-transactions.js';
import { DatabaseError } from './failures.js';

const PATIENCE_MS = 30_000;
const STILL_OPEN =
  'A transaction on a guarded connection has kept this write waiting. If the call is made inside it, pass it as trx.';

interface Neighbour {
  readonly inTransaction: boolean;
}

/** The guarded synchronous connections to one engine's database. They are held weakly, since some are never closed. */
export class Neighbours {
  private readonly all = new Set<WeakRef<Neighbour>>();
  private readonly waiting = new Set<symbol>();

  get isEmpty(): boolean {
    return this.all.size === 0;
  }

  add(neighbour: Neighbour): void {
    this.all.add(new WeakRef(neighbour));
  }

  /** Those that have been collected go too. */
  delete(neighbour: Neighbour): void {
    for (const each of this.all) if ((each.deref() ?? neighbour) === neighbour) this.all.delete(each);
  }

  hasTransaction(except?: Neighbour): boolean {
    for (const each of this.all) {
      const neighbour = each.deref();
      if (!neighbour) this.all.delete(each);
      else if (neighbour !== except && neighbour.inTransaction) return true;
    }
    return false;
  }

  /** The engine's writes that are waiting for a gap between transactions. */
  get waitingWrites(): ReadonlySet<symbol> {
    return this.waiting;
  }

  /**
   * A connection to write on, at the start of a turn of the event loop. No other code is then waiting to run, so a write
   * that awaits nothing but the synchronous driver takes the lock and lets it go unseen.
   */
  acquireBetweenWrites(knex: Knex): Promise<Connection> {
    const write = Symbol();
    this.waiting.add(write);
    return this.waitForGap(knex).finally(() => this.waiting.delete(write));
  }

  private async waitForGap(knex: Knex): Promise<Connection> {
    const start = performance.now();
    for (;;) {
      const connection = await acquire(knex);
      await nextTurn();
      // Even a transaction that has only read would fail at its first write, if ours came in between.
      if (!this.hasTransaction()) return connection;
      // That transaction may be waiting for a read of the engine's, and the pool may have no other connection.
      release(knex, connection);
      if (performance.now() - start > PATIENCE_MS) throw new DatabaseError({ code: 'CONFLICT' }, STILL_OPEN);
      await sleep(1 + Math.random() * 4);
    }
  }
}
