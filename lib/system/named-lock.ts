import type { UnitOfWork } from '../db/unit-of-work.js';

/**
 * Makes the transactions that ask for one name take turns, until each ends. The lock is a row of
 * `writegate_meta`, so it needs no cleaning up after a crash.
 */
export async function lockName(unit: UnitOfWork, name: string): Promise<void> {
  const keep = unit.dialect.orLock('name', 'value');
  await unit.query(`insert into writegate_meta (name, value) values (?, '')${keep}`, [`lock ${name}`]);
}

/** Runs `work` while no other process is changing the tables. It cannot rely on them being there. */
export function whileSyncing<T>(unit: UnitOfWork, work: () => Promise<T>): Promise<T> {
  return unit.dialect.withAdvisoryLock(unit.rows, 'writegate sync', work);
}
