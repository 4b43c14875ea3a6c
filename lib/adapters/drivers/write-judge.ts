// Each write runs in a transaction or a savepoint, which is kept only once the rows that it reported have been judged.
// The methods are generators that yield promises, so that they serve a synchronous driver too, which gives none.
import type { Connection } from '../../db/drivers/driver.js';
import { isStale, shouldRetry } from '../../db/retry.js';
import { runSteps, waitFor, type Steps } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { Stage } from '../../pipeline/stage.js';
import { Warnings } from '../../pipeline/warnings.js';
import { actorIdOf } from '../../schema/actor.js';
import { withTriggerBypass } from '../../system/trigger-bypass.js';
import type { CaptureGuard } from './capture-guard.js';
import type { Gathered } from './reports.js';
import { sendingAhead } from './sending-ahead.js';
import type { Boundary, Sendable, Statement, Writer } from './session.js';

/** Whoever has a statement to send, and knows which transaction and context it belongs to. */
export interface Sender {
  readonly isInTransaction: boolean;
  /** A unit that sends no BEGIN or COMMIT of its own, since the session sends those. */
  openUnit(): UnitOfWork | Promise<UnitOfWork>;
  /** Throws if no registered table may be written from here. */
  assertMayWrite?(): void;
}

const beingJudged = new WeakSet<Connection>();

/** While this holds, a statement on the connection can only come from a callback of the write that is being judged. */
export const isBeingJudged = (connection: Connection): boolean => beingJudged.has(connection);

type Awaiting<T> = Steps<T, Promise<unknown>>;

function* awaited<T>(value: T | Promise<T>): Awaiting<T> {
  return value instanceof Promise ? ((yield value) as T) : value;
}

const runToEnd = <T>(steps: Awaiting<T>): T | Promise<T> => runSteps(steps, (promise) => promise);

/** Sends writes through one session, and keeps those that the pipeline accepts. */
export class WriteJudge {
  constructor(
    private readonly guard: CaptureGuard,
    private readonly session: Writer,
    private readonly sender: Sender,
  ) {}

  /** Unless it `isSureToWrite`, a statement that reports nothing was a read. */
  write<T>(statement: Sendable<T>, isSureToWrite = true): T | Promise<T> {
    return runToEnd(this.sendUntilSettled(statement, isSureToWrite));
  }

  /** For a statement that was sent as a read, and has written. */
  async settleRead(reports: Gathered): Promise<void> {
    const unit = await this.sender.openUnit();
    try {
      await runToEnd(this.settle(unit, reports, 'none'));
    } catch (error) {
      this.giveUp(unit, error);
      throw error;
    }
  }

  private *sendUntilSettled<T>(statement: Sendable<T>, isSureToWrite: boolean): Awaiting<T> {
    const { guard, session, sender } = this;
    const boundary = sender.isInTransaction ? 'savepoint' : 'transaction';
    let bypassed: string | undefined;
    for (let attempt = 1; ; attempt++) {
      const unit = yield* awaited(sender.openUnit());
      try {
        yield* awaited(unit.run(guard.assertCanRollBack(unit)));
        const stamps = { now: guard.core.now(), actorId: actorIdOf(unit.ctx.actor) };
        const sendable = bypassed ? pastTriggers(unit, bypassed, statement) : statement;
        const { result, reports } = yield* awaited(session.write(sendable, boundary, stamps));
        yield* this.settle(
          unit,
          isSureToWrite || reports!.count > 0 ? reports : undefined,
          boundary,
          stamps.now,
        );
        return result;
      } catch (error) {
        this.giveUp(unit, error);
        // On SQLite the capture triggers bring their own bypass, so there a statement is never refused in this way.
        const mayBypass = !bypassed && unit.canRunAgain && !unit.isSynchronous;
        const refusing = mayBypass ? guard.findRefusingObject(error) : undefined;
        if (refusing) bypassed = refusing;
        else if (!(yield* awaited(shouldRetry(unit, error, attempt)))) throw error;
      }
    }
  }

  /** Keeps a statement, or takes it back and throws. */
  private *settle(
    unit: UnitOfWork,
    reports: Gathered | undefined,
    boundary: Boundary,
    now?: Date,
  ): Awaiting<void> {
    const { guard, session } = this;
    const warnings = new Warnings(unit.ctx.onWarning);
    try {
      if (reports?.count) this.sender.assertMayWrite?.();
      beingJudged.add(session.connection);
      if (reports)
        yield* this.judgeAndKeep(unit, guard.judge(unit, reports, session, warnings, now), boundary);
      else yield* awaited(session.keep(boundary));
    } catch (error) {
      yield* awaited(session.undo(boundary));
      throw error;
    } finally {
      beingJudged.delete(session.connection);
    }
    unit.noteCommit();
    warnings.deliver(guard.core.logger);
  }

  private *judgeAndKeep(unit: UnitOfWork, judging: Stage<void>, boundary: Boundary): Awaiting<void> {
    const { session } = this;
    const { core } = this.guard;
    if (session.keepBehind) {
      const { running } = yield* awaited(core.run(unit, sendingAhead(unit, judging)));
      if (running) return yield* awaited(session.keepBehind(running, boundary));
    } else {
      yield* awaited(core.run(unit, judging));
    }
    yield* awaited(session.keep(boundary));
  }

  private giveUp(unit: UnitOfWork, error: unknown): void {
    unit.noteRollback(error);
    if (isStale(error)) this.guard.core.database.forget();
  }
}

function pastTriggers<T>(unit: UnitOfWork, object: string, statement: Sendable<T>): Statement<T> {
  const send = async (suffix: string): Promise<T> =>
    unit.run(withTriggerBypass(unit, object, () => waitFor(async () => statement.send(suffix))));
  return { sql: statement.sql, send };
}
