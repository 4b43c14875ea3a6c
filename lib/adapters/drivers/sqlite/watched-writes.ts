// Each write runs in a transaction or a savepoint, which is kept only once the rows that it changed have been judged.
import { isStale } from '../../../db/retry.js';
import type { UnitOfWork } from '../../../db/unit-of-work.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import { Warnings } from '../../../pipeline/warnings.js';
import { acceptCaptured } from '../../../records/captured.js';
import { WritegateError } from '../../../schema/errors.js';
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

/** Runs one connection's writes, and has them judged, all synchronously. */
export class WatchedWrites {
  /** While this is set, a statement on the connection can only come from a callback of the write that is under way. */
  isWriting = false;

  constructor(
    private readonly core: EngineCore,
    private readonly db: NativeDatabase,
    private readonly triggers: Triggers,
  ) {}

  run<T>(sql: string, run: () => T, openUnit: () => UnitOfWork): T {
    for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
      const unit = openUnit();
      const warnings = new Warnings(unit.ctx.onWarning);
      let kept: { result: T } | undefined;
      try {
        kept = this.attempt(sql, run, unit, warnings);
      } catch (error) {
        unit.noteRollback(error);
        if (isStale(error)) this.core.database.forget();
        if (!isStale(error) || !unit.canRunAgain || attempt === MOST_ATTEMPTS) throw error;
      }
      if (kept) {
        unit.noteCommit();
        warnings.deliver(this.core.logger);
        return kept.result;
      }
      this.triggers.installed.refresh();
    }
    throw new WritegateError('CONFLICT', 'The tables are being altered. Try again.');
  }

  /** Gives nothing if the triggers were stale. */
  private attempt<T>(
    sql: string,
    run: () => T,
    unit: UnitOfWork,
    warnings: Warnings,
  ): { result: T } | undefined {
    const { core, db } = this;
    const { statement } = this.triggers;
    const { open, keep, undo } = db.inTransaction ? SAVEPOINT : TRANSACTION;
    let isKept = false;
    statement(open).run();
    try {
      this.isWriting = true;
      const watched = this.triggers.watch(sql, run);
      if (!watched) return undefined;
      const { captured } = watched;
      if (captured.length > 0) {
        const restoreCounters = saveCounters(statement);
        core.runSync(
          unit,
          acceptCaptured(core, unit, captured, {
            warnings,
            watch: (steps) => this.triggers.watchSteps(steps),
          }),
        );
        restoreCounters();
      }
      statement(keep).run();
      isKept = true;
      return watched;
    } finally {
      this.isWriting = false;
      if (!isKept) this.triggers.noteUndone();
      // After some errors SQLite has rolled the whole transaction back already.
      if (!isKept && db.inTransaction) for (const each of undo) statement(each).run();
    }
  }
}
