import type { Alteration, DdlLocks } from './ddl-locks.js';

// Every change needs the table to itself for a moment, and whoever comes later queues behind its request.
const BRIEFLY =
  'blocks reads and writes of the table briefly, and while it waits for open transactions that have used it';
const BUILDS_INDEX = `${BRIEFLY}, but not while the index is built`;
const COPIES = `${BRIEFLY}, and blocks writes while the table is copied`;

const LOCKS: Record<Alteration, string> = {
  'add column': BRIEFLY,
  'add filled column': COPIES,
  'add index': BUILDS_INDEX,
  'add unique index': BUILDS_INDEX,
  'add trigger': BRIEFLY,
  'drop index': BRIEFLY,
  'drop trigger': BRIEFLY,
  'drop function': BRIEFLY,
  'update rows': 'blocks writes to those rows while it runs',
};

export const mysqlDdlLocks: DdlLocks = {
  describe(alteration, columns) {
    // MariaDB keeps long text unique by a hidden column of hashes. MySQL refuses such an index.
    const needsHashes =
      alteration === 'add unique index' && columns.some(({ type }) => /text$|blob$/.test(type));
    return needsHashes ? COPIES : LOCKS[alteration];
  },

  async findTable(query, { kind, schema, name, table }) {
    if (kind !== 'trigger') return table?.name;
    const [row] = await query(
      `select event_object_table from information_schema.triggers
       where event_object_schema = coalesce(?, database()) and trigger_name = ?`,
      [schema ?? null, name],
    );
    return row && String(row[0]);
  },
};
