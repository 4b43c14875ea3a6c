import type { UnitOfWork } from '../db/unit-of-work.js';

/**
 * Makes the transactions that ask for one name take turns, until each ends. The lock is a row of
 * `writegate_meta`, so it needs no cleaning up after a crash.
 */
export async function lockName(unit: UnitOfWork, name: string): Promise<void> {
  const { dialect } = unit;
  const keep =
    dialect.name === 'mysql' ? dialect.orIgnore('name') : " on conflict (name) do update set value = ''";
  await unit.query(`insert into writegate_meta (name, value) values (?, '')${keep}`, [`lock ${name}`]);
}

/** Runs `work` while no other process is changing the tables. It cannot rely on them being there. */
export async function whileSyncing<T>(unit: UnitOfWork, work: () => Promise<T>): Promise<T> {
  const { name } = unit.dialect;
  if (name === 'postgres') await unit.rows("select pg_advisory_xact_lock(hashtext('writegate sync'))");
  if (name !== 'mysql') return work();
  // MySQL commits at each DDL statement, so its lock belongs to the connection.
  const lock = "concat('writegate sync ', left(coalesce(database(), ''), 48))";
  while (Number((await unit.rows(`select get_lock(${lock}, 60)`))[0]![0]) !== 1);
  try {
    return await work();
  } finally {
    await unit.rows(`select release_lock(${lock})`);
  }
}
