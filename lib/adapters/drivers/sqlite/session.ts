import type { Stage } from '../../../pipeline/stage.js';
import { WritegateError } from '../../../schema/errors.js';
import type { Boundary, Sendable, Sent, Writer } from '../session.js';
import { saveCounters } from './counters.js';
import type { NativeDatabase } from './native.js';
import type { Triggers } from './triggers.js';

const MOST_ATTEMPTS = 4;

/** The statements around a write. */
export interface Bounds {
  readonly open: string;
  readonly keep: string;
  readonly undo: readonly string[];
}

/** The BEGIN takes no lock, so that a statement waits for just those which it would with no guard. */
export const TRANSACTION: Bounds = { open: 'begin', keep: 'commit', undo: ['rollback'] };
export const SAVEPOINT: Bounds = {
  open: 'savepoint writegate_statement',
  keep: 'release writegate_statement',
  undo: ['rollback to writegate_statement', 'release writegate_statement'],
};

const chooseBounds = (boundary: Boundary): Bounds => (boundary === 'transaction' ? TRANSACTION : SAVEPOINT);

/** Capture on one guarded connection of better-sqlite3. Nothing here gives a promise. */
export class SqliteSession implements Writer {
  readonly connection: NativeDatabase;
  private restoreCounters: (() => void) | undefined;

  constructor(private readonly triggers: Triggers) {
    this.connection = triggers.connection;
  }

  /** If the triggers turn out to be stale, they are made again and the statement is repeated. */
  write<T>(statement: Sendable<T>, boundary: Boundary): Sent<T> {
    for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
      const sent = this.attempt(statement, boundary);
      if (sent) return sent;
      this.triggers.installed.refresh();
    }
    throw new WritegateError('CONFLICT', 'The tables are being altered. Try again.');
  }

  watch<T>(steps: Stage<T>): Stage<Sent<T>> {
    return this.triggers.watchSteps(steps);
  }

  keep(boundary: Boundary): void {
    this.restoreCounters?.();
    this.triggers.statement(chooseBounds(boundary).keep).run();
  }

  undo(boundary: Boundary): void {
    // After some errors SQLite has rolled the whole transaction back already.
    if (!this.connection.inTransaction) return;
    for (const sql of chooseBounds(boundary).undo) this.triggers.statement(sql).run();
  }

  private attempt<T>(statement: Sendable<T>, boundary: Boundary): Sent<T> | undefined {
    const { triggers } = this;
    triggers.statement(chooseBounds(boundary).open).run();
    try {
      const sent = triggers.watch(statement.sql, () => statement.send('') as T);
      this.restoreCounters = sent?.reports?.count ? saveCounters(triggers.statement) : undefined;
      if (sent) return sent;
    } catch (error) {
      this.undo(boundary);
      throw error;
    }
    this.undo(boundary);
    return undefined;
  }
}
