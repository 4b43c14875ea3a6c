import type { CaptureGuard } from './capture-guard.js';
import type { Session, Statement } from './session.js';
import type { DataKind } from './statement-kinds.js';
import { WriteJudge, type Sender } from './write-judge.js';

/** Sends a statement as a read or as a write, by what it seems to be. Either way, what it writes is judged. */
export class StatementJudge {
  private readonly writes: WriteJudge;

  constructor(
    private readonly guard: CaptureGuard,
    private readonly session: Session,
    private readonly sender: Sender,
  ) {
    this.writes = new WriteJudge(guard, session, sender);
  }

  run<T>(statement: Statement<T>, kind: DataKind): Promise<T> {
    // A call often writes, and without a savepoint its refusal might cost the whole transaction.
    const mayWrite = kind === 'write' || (kind === 'call' && this.sender.isInTransaction);
    return mayWrite ? this.write(statement, kind === 'write') : this.read(statement);
  }

  private async write<T>(statement: Statement<T>, isSureToWrite: boolean): Promise<T> {
    return this.writes.write(statement, isSureToWrite);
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
    await this.writes.settleRead(sent.reports!);
    return sent.result;
  }
}
