// Guards a database of better-sqlite3 in place, since TypeORM and Prisma keep the one that they have made.
import { configuredFile } from '../../../db/drivers/knex-pool.js';
import { noteProbe } from '../../../db/layer-transactions.js';
import { WritegateError } from '../../../schema/errors.js';
import { invalidInput } from '../../../schema/options.js';
import type { CaptureGuard } from '../capture-guard.js';
import { SqliteConnection } from './connection.js';
import { isSameFile, listFiles } from './files.js';
import { giveWayIfAwaited } from './giving-way.js';
import {
  interceptRuns,
  keepNative,
  TRANSACTION_MODES,
  type NativeDatabase,
  type NativeStatement,
  type Work,
} from './native.js';
import { PreparedWrites } from './prepared-writes.js';
import { classify, splitScript, type Kind } from './statements.js';

const connections = new WeakMap<NativeDatabase, SqliteConnection>();

/** Undefined for a database that cannot be written, and so needs no guard. */
export function guardDatabase(guard: CaptureGuard, db: NativeDatabase): SqliteConnection | undefined {
  if (typeof db?.prepare !== 'function' || typeof db.pragma !== 'function') {
    throw invalidInput(
      "guardSqlite takes a database of better-sqlite3, as `new Database(file)` gives it, or Prisma's adapter for one.",
    );
  }
  const known = connections.get(db);
  if (known && known.guard !== guard)
    throw invalidInput('This database is guarded by another engine already.');
  if (known || db.readonly) return known;
  assertEnginesOwn(guard, db);

  const native = keepNative(db);
  const connection = new SqliteConnection(guard, native);
  connections.set(db, connection);
  const methods = buildMethods(db, native, connection);
  for (const [name, value] of Object.entries(methods))
    Object.defineProperty(db, name, { value, writable: true, configurable: true });
  return connection;
}

/** History and runs are written through the guarded connection, so the engine would never see another database's. */
function assertEnginesOwn({ core }: CaptureGuard, db: NativeDatabase): void {
  const file = listFiles(db).get('main')!;
  const engines = configuredFile(core.database.knex);
  if (file !== '' && (engines === undefined || isSameFile(file, engines))) return;
  const fault = file === '' ? 'one in memory cannot be shared' : `${file} is not ${engines}`;
  throw new WritegateError(
    'INVALID_CONFIG',
    `A guarded database must be the engine's own file, and ${fault}.`,
  );
}

function buildMethods(
  db: NativeDatabase,
  native: NativeDatabase,
  connection: SqliteConnection,
): Partial<NativeDatabase> {
  const guardStatement = (statement: NativeStatement, kind: Kind): NativeStatement =>
    interceptRuns(statement, (run) => connection.run(statement.source, kind, run));
  const writes = new PreparedWrites((sql) => guardStatement(connection.triggers.prepare(sql), 'write'));
  return {
    prepare(sql) {
      const known = writes.find(sql);
      if (known) return known;
      const statement = connection.triggers.prepare(sql);
      if (statement.reader && statement.readonly) {
        noteProbe(sql, connection);
        return statement;
      }
      const kind = classify(sql);
      guardStatement(statement, kind);
      if (kind === 'begin') giveWayIfAwaited(connection.guard.core.database, statement);
      return kind === 'write' ? writes.keep(statement) : statement;
    },

    defaultSafeIntegers(...isOn) {
      writes.forget();
      return native.defaultSafeIntegers(...isOn);
    },

    exec(script) {
      if (typeof script !== 'string') return native.exec(script);
      for (const sql of splitScript(script)) connection.run(sql, classify(sql), () => native.exec(sql));
      return db;
    },

    transaction(work) {
      const unguarded = native.transaction(work);
      const guarded = TRANSACTION_MODES.map((mode): [string, { value: Work }] => [
        mode,
        {
          value(...args) {
            return connection.runTransaction(() => unguarded[mode].apply(this, args));
          },
        },
      ]);
      const properties = { ...Object.fromEntries(guarded), database: { value: db, enumerable: true } };
      for (const [, { value }] of guarded) Object.defineProperties(value, properties);
      return guarded[0]![1].value as unknown as typeof unguarded;
    },

    close() {
      native.close();
      writes.forget();
      connection.noteClosed();
      return db;
    },
  };
}
