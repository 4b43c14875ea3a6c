// Each write runs in a transaction or a savepoint, which is kept only once the rows that it changed have been judged.
import { isStale } from '../../../db/retry.js';
import type { Steps } from '../../../db/steps.js';
import type { UnitOfWork } from '../../../db/unit-of-work.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import { Warnings } from '../../../pipeline/warnings.js';
import { acceptCaptured } from '../../../records/captured.js';
import { WritegateError } from '../../../schema/errors.js';
import { withTriggerBypass } from '../../../system/trigger-bypass.js';
import { guardOf } from '../capture-guard.js';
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
    let bypassed: string | undefined;
    for (let attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
      const unit = openUnit();
      const warnings = new Warnings(unit.ctx.onWarning);
      let kept: { result: T } | undefined;
      try {
        kept = this.attempt(sql, bypassed ? this.pastTriggers(unit, bypassed, run) : run, unit, warnings);
      } catch (error) {
        unit.noteRollback(error);
        if (isStale(error)) this.core.database.forget();
        // OR ROLLBACK ends the user's transaction, and the statement must not then commit by itself.
        const mayRepeat =
          unit.canRunAgain && attempt < MOST_ATTEMPTS && this.db.inTransaction === unit.isJoined;
        const refusing = bypassed ? undefined : guardOf(this.core).findRefusingObject(error);
        if (!mayRepeat || !(refusing ?? isStale(error))) throw error;
        bypassed ??= refusing;
      }
      if (kept) {
        unit.noteCommit();
        warnings.deliver(this.core.logger);
        return kept.result;
      }
      this.triggers.refresh();
    }
    throw new WritegateError('CONFLICT', 'The tables are being altered. Try again.');
  }

  /** The bypass takes writes of its own, which must not show in the user's counters. */
  private pastTriggers<T>(unit: UnitOfWork, object: string, run: () => T): () => T {
    const { statement } = this.triggers;
    return () => {
      let restoreCounters = saveCounters(statement);
      // eslint-disable-next-line require-yield -- the user's statement needs nothing
      const write = function* (): Steps<T> {
        restoreCounters();
        const result = run();
        restoreCounters = saveCounters(statement);
        return result;
      };
      const result = this.core.runSync(unit, withTriggerBypass(unit, object, write));
      restoreCounters();
      return result;
    };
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
