// Each write runs in a transaction or a savepoint, which is kept only once the rows that it reported have been judged.
import type { Connection } from '../../db/drivers/driver.js';
import { isStale, shouldRetry } from '../../db/retry.js';
import { waitFor } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { Stage } from '../../pipeline/stage.js';
import { Warnings } from '../../pipeline/warnings.js';
import { actorIdOf } from '../../schema/actor.js';
import { withTriggerBypass } from '../../system/trigger-bypass.js';
import type { CaptureGuard } from './capture-guard.js';
import type { Gathered } from './reports.js';
import { sendingAhead } from './sending-ahead.js';
import type { Boundary, Session, Statement } from './session.js';
import type { DataKind } from './statement-kinds.js';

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

/** Sends statements through one session, and has what they write judged. */
export class StatementJudge {
  constructor(
    private readonly guard: CaptureGuard,
    private readonly session: Session,
    private readonly sender: Sender,
  ) {}

  run<T>(statement: Statement<T>, kind: DataKind): Promise<T> {
    if (kind === 'write') return this.write(statement, true);
    // A call often writes, and without a savepoint its refusal might cost the whole transaction.
    if (kind === 'call' && this.sender.isInTransaction) return this.write(statement, false);
    return this.read(statement);
  }

  private async read<T>(statement: Statement<T>): Promise<T> {
    const { guard, session, sender } = this;
    let sent;
    try {
      sent = await session.read(statement, sender.isInTransaction);
    } catch (error) {
      if (guard.capture.findFault(error ?? {}) !== 'unwatched') throw error;
    }
    if (sent && !sent.reports) return sent.result;

    guard.kinds.remember(statement.sql, 'write');
    if (!sent) return this.write(statement, true);
    const unit = await sender.openUnit();
    try {
      await this.settle(unit, sent.reports, 'none');
      return sent.result;
    } catch (error) {
      await this.giveUp(unit, error);
      throw error;
    }
  }

  /** Unless it `isSureToWrite`, a statement that reports nothing was a read. */
  private async write<T>(statement: Statement<T>, isSureToWrite: boolean): Promise<T> {
    const { guard, session, sender } = this;
    const boundary = sender.isInTransaction ? 'savepoint' : 'transaction';
    let bypassed: string | undefined;
    for (let attempt = 1; ; attempt++) {
      const unit = await sender.openUnit();
      try {
        await unit.run(guard.assertCanRollBack(unit));
        const stamps = { now: guard.core.now(), actorId: actorIdOf(unit.ctx.actor) };
        const { result, reports } = await session.write(
          bypassed ? pastTriggers(unit, bypassed, statement) : statement,
          boundary,
          stamps,
        );
        await this.settle(
          unit,
          isSureToWrite || reports!.count > 0 ? reports : undefined,
          boundary,
          stamps.now,
        );
        return result;
      } catch (error) {
        await this.giveUp(unit, error);
        const refusing = bypassed || !unit.canRunAgain ? undefined : guard.findRefusingObject(error);
        if (refusing) bypassed = refusing;
        else if (!(await shouldRetry(unit, error, attempt))) throw error;
      }
    }
  }

  /** Keeps a statement, or takes it back and throws. */
  private async settle(
    unit: UnitOfWork,
    reports: Gathered | undefined,
    boundary: Boundary,
    now?: Date,
  ): Promise<void> {
    const { guard, session } = this;
    const warnings = new Warnings(unit.ctx.onWarning);
    try {
      if (reports?.count) this.sender.assertMayWrite?.();
      beingJudged.add(session.connection);
      await (reports
        ? this.judgeAndKeep(unit, guard.judge(unit, reports, session, warnings, now), boundary)
        : session.keep(boundary));
    } catch (error) {
      await session.undo(boundary);
      throw error;
    } finally {
      beingJudged.delete(session.connection);
    }
    await unit.commit(undefined);
    warnings.deliver(guard.core.logger);
  }

  private async judgeAndKeep(unit: UnitOfWork, judging: Stage<void>, boundary: Boundary): Promise<void> {
    const {
      session,
      guard: { core },
    } = this;
    if (session.keepBehind) {
      const { running } = await core.run(unit, sendingAhead(unit, judging));
      if (running) return session.keepBehind(running, boundary);
    } else {
      await core.run(unit, judging);
    }
    return session.keep(boundary);
  }

  private async giveUp(unit: UnitOfWork, error: unknown): Promise<void> {
    await unit.rollback(error);
    if (isStale(error)) this.guard.core.database.forget();
  }
}

function pastTriggers<T>(unit: UnitOfWork, object: string, statement: Statement<T>): Statement<T> {
  const send = async (suffix: string): Promise<T> =>
    unit.run(withTriggerBypass(unit, object, () => waitFor(() => statement.send(suffix))));
  return { sql: statement.sql, send };
}
