// Every way of sending on a mysql2 connection ends in `addCommand`, so that is where the guard stands.
import { configuredZone } from '../../../db/drivers/knex-pool.js';
import type { CaptureGuard } from '../capture-guard.js';
import { GuardedConnection } from '../guarded-connection.js';
import { typeCast, type Command, type NativeConnection, type OnResult } from './native.js';
import { MysqlSession } from './session.js';

/** What a command is given after it is made. The last four are its text for another sql_mode. */
const LATER_PROPERTIES = [
  'sql',
  'statement',
  '_formattedSql',
  '_formatSqlMode',
  '_sqlForOtherMode',
  '_sqlForOtherModeError',
];
const RESETS = ['ChangeUser', 'ResetConnection'];

/** Guards a connection in place. */
export function guardConnection(guard: CaptureGuard, native: NativeConnection): void {
  const queue = new CommandQueue(guard, native);
  const { query } = native;
  const addCommand = (command: Command): Command => queue.add(command);
  // A query that waits may run under another sql_mode. The driver allows for that only if it is busy itself.
  const busy = derive(native, { _command: true, addCommand });
  native.addCommand = addCommand;
  native.query = (...args) =>
    query.apply(queue.isBusy && native.addCommand === addCommand ? busy : native, args);
}

function derive(native: NativeConnection, properties: object): NativeConnection {
  return Object.assign(Object.create(native) as NativeConnection, properties);
}

/** Holds the user's commands, and passes each to the driver in its turn. */
class CommandQueue {
  private readonly addToDriver: NativeConnection['addCommand'];
  private readonly session: MysqlSession;
  private readonly guarded: GuardedConnection;
  private pendingCount = 0;

  constructor(
    private readonly guard: CaptureGuard,
    private readonly native: NativeConnection,
  ) {
    this.addToDriver = native.addCommand;
    // The engine learns its driver's zone from whichever connection it uses first, and that must not be the layer's zone.
    const zone = (): string => configuredZone(guard.core.database.knex);
    const config: unknown = Object.create(native.config, {
      queryFormat: { value: undefined },
      timezone: { get: zone },
    });
    const shared = { config, query: native.query, destroy: () => native.destroy() };
    const wire = derive(native, { ...shared, addCommand: (command: Command) => this.pass(command) });
    const forEngine = derive(native, {
      ...shared,
      addCommand: (command: Command) => {
        if (native.config.typeCast !== true) Object.assign(command._queryOptions ?? {}, { typeCast });
        Object.assign(command._queryOptions ?? {}, { timezone: zone() });
        this.session.admitEngine();
        return this.pass(command);
      },
    });
    this.session = new MysqlSession(guard, wire, forEngine, 'guarded');
    this.guarded = new GuardedConnection(guard, this.session);
    native.once('end', () => this.guarded.noteClosed());
  }

  get isBusy(): boolean {
    return this.pendingCount > 0;
  }

  add(command: Command): Command {
    const sql =
      (command._queryOptions ?? command._executeOptions) && (command.sql ?? command.statement?.query);
    const isReset = RESETS.includes(command.constructor.name);
    if (isReset)
      this.track(command, this.guarded.run({ sql: 'reset connection', send: () => this.reset(command) }));
    else if (sql === undefined)
      this.track(
        command,
        this.guarded.inTurn(() => this.passAndWait(command)),
      );
    else if (!command.onResult && this.guard.kinds.of(sql) === 'read')
      this.track(command, this.guarded.runUnwatched({ sql, send: () => this.stream(command) }));
    else this.run(command, sql);
    return command;
  }

  /** The driver stops taking commands at `end()`, though some from before it may still be waiting here. */
  private pass(command: Command): Command {
    const { native } = this;
    if (native._closing || native._fatalError || native._protocolError)
      native._addCommandClosedState(command);
    else this.addToDriver.call(native, command);
    return command;
  }

  /** A statement is executed only once it has been prepared. Whatever else has no answer to wait for. */
  private passAndWait(command: Command): Promise<void> {
    const { onResult } = command;
    return new Promise((resolve) => {
      if (onResult) {
        command.onResult = (...args) => {
          resolve();
          onResult.apply(command, args);
        };
      } else {
        resolve();
      }
      this.pass(command);
    });
  }

  private reset(command: Command): Promise<void> {
    this.session.noteReset();
    return this.passAndWait(command);
  }

  /** Its rows go straight to its listeners. */
  private stream(command: Command): Promise<void> {
    if (!isAbandoned(command)) this.pass(command);
    return Promise.resolve();
  }

  /** For a command that answers its caller itself, unless it fails before it is sent. */
  private track(command: Command, work: Promise<unknown>): void {
    this.pendingCount++;
    work.then(
      () => this.pendingCount--,
      (error: Error) => this.answer(command, error),
    );
  }

  private run(command: Command, sql: string): void {
    this.pendingCount++;
    this.guarded.run({ sql, send: () => this.sendCopy(command, sql) }).then(
      (results) => this.answer(command, null, results),
      (error: Error) => this.answer(command, error),
    );
  }

  /** A command can run only once, and its statement may have to be sent again. */
  private sendCopy(command: Command, sql: string): Promise<unknown[]> {
    if (isAbandoned(command)) return Promise.reject(new Error('The statement could not be prepared.'));
    return new Promise((resolve, reject) => {
      const Kind = command.constructor as new (options: unknown, onResult: OnResult) => Command;
      const copy = new Kind(command._queryOptions ?? command._executeOptions, (error, ...results) =>
        error ? reject(error) : resolve(results),
      );
      for (const name of LATER_PROPERTIES)
        if (name in command) Reflect.set(copy, name, Reflect.get(command, name));
      copy.sql = this.session.lastWrite.findStandIn(sql) ?? copy.sql;
      this.pass(copy);
    });
  }

  /** What a callback throws is uncaught, as it is in mysql2, and must not pass for the statement's failure. */
  private answer(command: Command, error: Error | null, results: unknown[] = []): void {
    this.pendingCount--;
    if (!isAbandoned(command)) process.nextTick(deliver, command, error, results);
  }
}

/** The driver has failed to prepare its statement, and has told the caller so. */
const isAbandoned = (command: Command): boolean => Object.hasOwn(command, 'start');

function deliver(command: Command, error: Error | null, results: unknown[]): void {
  if (error) {
    if (command.onResult) command.onResult(error);
    else command.emit('error', error);
    command.emit('end');
  } else if (command.onResult) {
    command.emit('end');
    command.onResult(null, ...results);
  } else {
    const [rows, fields] = results;
    command.emit('fields', fields);
    for (const row of [rows].flat()) command.emit('result', row);
    command.emit('end');
  }
}
