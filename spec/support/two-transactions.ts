import { setTimeout as sleep } from 'node:timers/promises';
import { verdictOf } from './invoicing.js';

const WAITING = {
  postgres: "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
  mysql: `select 1 from information_schema.innodb_trx join information_schema.processlist on id = trx_mysql_thread_id
    where db = database() and trx_state = 'LOCK WAIT'`,
};

/** InnoDB refreshes its list of transactions only once nobody has read it for a tenth of a second. */
const POLL_MS = { postgres: 10, mysql: 120 };

/** Starts a write in a transaction of its own, and resolves once that has ended or `waits` for a lock. */
export async function start(db, write) {
  let hasEnded = false;
  const verdict = verdictOf(db.knex.transaction(write)).finally(() => (hasEnded = true));
  for (;;) {
    await Promise.race([verdict, sleep(POLL_MS[db.dialect])]);
    if (hasEnded) return { waits: false, verdict };
    const result = await db.knex.raw(WAITING[db.dialect]);
    if ((result.rows ?? result[0]).length > 0) return { waits: true, verdict };
  }
}

/**
 * Runs `first` in a transaction, then `other` in another for as far as it can go, and then `last` in the first one.
 * Gives the first transaction's verdict, whether the other had to wait, and the other's verdict.
 */
export async function interleave(db, { first, other, last }, options) {
  let started;
  const own = await verdictOf(
    db.knex.transaction(async (trx) => {
      await first(trx);
      started = await start(db, other);
      await last?.(trx);
    }, options),
  );
  return [own, started?.waits ? 'waits' : 'passes', await started?.verdict];
}
