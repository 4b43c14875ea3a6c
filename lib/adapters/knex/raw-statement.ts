// With capture on, a statement that is a raw SQL string is judged as a guarded driver's would be.
import type { CallContext } from '../../db/context.js';
import type { Connection } from '../../db/drivers/driver.js';
import { wrapSending, type Transaction } from '../../db/drivers/knex-transactions.js';
import type { Scope } from '../../db/scope.js';
import { joinTransaction, shareConnections } from '../../db/shared-connection.js';
import { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { WritegateError } from '../../schema/errors.js';
import { withSession } from '../drivers/borrowed-sessions.js';
import { guardOf } from '../drivers/capture-guard.js';
import type { Statement } from '../drivers/session.js';
import { StatementJudge } from '../drivers/statement-judge.js';
import { isDataKind, kindsOf, type StatementKind, type StatementKinds } from '../drivers/statement-kinds.js';
import { isBeingJudged } from '../drivers/write-judge.js';
import { CaptureSetting } from './capture-setting.js';
import { throwDriversError, toDriversError } from './driver-errors.js';
import {
  aroundQuery,
  checkBeforeConnecting,
  compileRawStatements,
  type Builder,
  type Runner,
} from './knex-internals.js';

/** Any other read is a SET, a LOCK or the like, which may have to come before its transaction's first query. */
const QUERIES = /\b(select|with|values|copy|execute|fetch)\b/i;

/** Where a raw statement is about to be sent. */
interface Place {
  readonly connection: Connection;
  readonly ctx: CallContext;
  readonly scope: Scope | undefined;
  /** Set where the user has named the connection, which may be in a transaction that knex knows nothing of. */
  readonly isUsersOwn: boolean;
}

export class RawStatements {
  private readonly kinds: StatementKinds;
  private readonly setting: CaptureSetting;
  /** The connections on which a raw statement has begun a transaction. */
  private readonly begunByHand = new WeakSet<Connection>();

  constructor(private readonly core: EngineCore) {
    this.kinds = kindsOf(core.database);
    this.setting = new CaptureSetting(core);
  }

  /** Has the runner of a raw or a schema builder send its raw statements through capture, unless that is off. */
  watch(runner: Runner, builder: Builder, ctx: CallContext, trx: Transaction | undefined): Runner {
    const { knex, dialect } = this.core.database;
    aroundQuery(runner, async (query, connection, run) => {
      if (query.method !== 'raw') return run();
      // knex is about to replace its placeholders with the driver's, and a statement's kind is known by this text.
      const { sql } = query;
      const kind = this.kinds.of(sql);
      if (!trx && kind === 'begin') this.begunByHand.add(connection);
      if (kind === 'commit' || kind === 'rollback') this.begunByHand.delete(connection);
      if (this.setting.isKnownOff(kind) || !mayWrite(sql, kind)) return run();

      // From here on, the transaction's statements take turns.
      shareConnections(trx ?? knex, dialect);
      const scope = trx && joinTransaction(trx, connection);
      const place = { connection, ctx, scope, isUsersOwn: !trx && builder._connection !== undefined };
      let refusal: { error: WritegateError; message: string } | undefined;
      wrapSending(query, (sendAs) =>
        this.send({ sql, send: (suffix) => sendAs(query.sql + suffix) }, kind, place).catch(
          (error: unknown) => {
            if (error instanceof WritegateError) refusal = { error, message: error.message };
            throw error;
          },
        ),
      );
      // knex puts the statement in front of an error's message, and ours are for end users.
      return run().finally(() => refusal && (refusal.error.message = refusal.message));
    });
    return {
      run: () => runner.run(),
      stream: (...args) =>
        checkBeforeConnecting(runner, () => this.refuseStream(builder, ctx)).stream(...args),
    };
  }

  private async send<T>(statement: Statement<T>, kind: StatementKind, place: Place): Promise<T> {
    const { core } = this;
    const { connection, ctx, scope } = place;
    const openUnit = (): UnitOfWork => new UnitOfWork(core.database, connection, ctx, 'autocommit', scope);
    // With a driver that cannot capture, only a write needs to be refused.
    if (kind !== 'write' && core.database.driver.whyNoCapture) return statement.send('');
    const isInTransaction = scope !== undefined;
    const mayBeInUnknownTransaction = place.isUsersOwn || this.begunByHand.has(connection);
    const needsLock = kind === 'write' && (isInTransaction || mayBeInUnknownTransaction);
    if (!(await this.setting.isOn(openUnit(), needsLock).catch(throwDriversError))) return statement.send('');

    const guard = guardOf(core);
    try {
      return await withSession(guard, connection, (session) =>
        !isDataKind(kind) || mayBeInUnknownTransaction || isBeingJudged(connection)
          ? session.sendUnwatched(statement)
          : new StatementJudge(guard, session, { isInTransaction, openUnit }).run(statement, kind),
      );
    } catch (error) {
      throw toDriversError(guard.explain(error));
    }
  }

  private async refuseStream(builder: Builder, ctx: CallContext): Promise<void> {
    const { setting } = this;
    const kinds = compileRawStatements(builder).map((sql) => this.kinds.of(sql));
    if (kinds.every((kind) => kind === 'read' || setting.isKnownOff(kind))) return;
    if (!(await this.core.database.read(ctx, (unit) => setting.isOn(unit)))) return;
    const message = 'A raw statement that may write cannot be judged as a stream. Await it.';
    throw new WritegateError('UNSUPPORTED_WRITE', message);
  }
}

function mayWrite(sql: string, kind: StatementKind): boolean {
  return kind === 'read' ? QUERIES.test(sql) : isDataKind(kind) || kind === 'script';
}
