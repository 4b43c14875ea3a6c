// With capture on, a statement that is a raw SQL string is judged as a guarded driver's would be.
import type { CallContext } from '../../db/context.js';
import type { Connection } from '../../db/drivers/driver.js';
import { wrapSending, type Transaction } from '../../db/drivers/knex-transactions.js';
import type { Scope } from '../../db/scope.js';
import { joinTransaction, shareConnections } from '../../db/shared-connection.js';
import { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { WritegateError } from '../../schema/errors.js';
import { isCaptureOn } from '../../system/capture.js';
import { withSession } from '../drivers/borrowed-sessions.js';
import { guardOf } from '../drivers/capture-guard.js';
import type { Statement } from '../drivers/session.js';
import { isBeingJudged, StatementJudge } from '../drivers/statement-judge.js';
import { isDataKind, StatementKinds, type StatementKind } from '../drivers/statement-kinds.js';
import { throwDriversError, toDriversError } from './driver-errors.js';
import { aroundQuery, checkBeforeConnecting, type Builder, type Runner } from './knex-internals.js';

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
  private readonly known: () => { isOn?: boolean };
  /** The connections on which a raw statement has begun a transaction. */
  private readonly begunByHand = new WeakSet<Connection>();

  constructor(private readonly core: EngineCore) {
    const { database } = core;
    this.kinds = new StatementKinds(database.dialect);
    this.known = database.untilStale(() => (database.dialect.capture ? {} : { isOn: false }));
  }

  /** Has the runner of a raw send its statement through capture, unless that is known to be off. */
  watch(runner: Runner, raw: Builder, ctx: CallContext, trx: Transaction | undefined): Runner {
    if (this.known().isOn === false) return runner;
    const { knex, dialect } = this.core.database;
    shareConnections(trx ?? knex, dialect);
    aroundQuery(runner, async (query, connection, run) => {
      const kind = this.kinds.of(query.sql);
      if (!trx && kind === 'begin') this.begunByHand.add(connection);
      if (kind === 'commit' || kind === 'rollback') this.begunByHand.delete(connection);
      if (!mayWrite(query.sql, kind)) return run();

      // From here on, the transaction's statements take turns.
      const scope = trx && joinTransaction(trx, connection);
      const place = { connection, ctx, scope, isUsersOwn: !trx && raw._connection !== undefined };
      let refusal: { error: WritegateError; message: string } | undefined;
      wrapSending(query, (sendAs) =>
        this.send({ sql: query.sql, send: (suffix) => sendAs(query.sql + suffix) }, kind, place).catch(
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
      stream: (...args) => checkBeforeConnecting(runner, () => this.refuseStream(raw, ctx)).stream(...args),
    };
  }

  private async send<T>(statement: Statement<T>, kind: StatementKind, place: Place): Promise<T> {
    const { core } = this;
    const { connection, ctx, scope } = place;
    const openUnit = (): UnitOfWork => new UnitOfWork(core.database, connection, ctx, 'autocommit', scope);
    // With a driver that cannot capture, only a write needs to be refused.
    if (kind !== 'write' && core.database.driver.whyNoCapture) return statement.send('');
    if (!(await this.isOn(openUnit()).catch(throwDriversError))) return statement.send('');

    const guard = guardOf(core);
    const isInTransaction = scope !== undefined;
    const mayBeInUnknownTransaction = place.isUsersOwn || this.begunByHand.has(connection);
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

  private async isOn(unit: UnitOfWork): Promise<boolean> {
    const { database, objects } = this.core;
    const known = this.known();
    known.isOn ??= await isCaptureOn(
      database,
      unit,
      [...objects.values()].map(({ compiled }) => compiled.object),
    );
    return known.isOn;
  }

  private async refuseStream(raw: Builder, ctx: CallContext): Promise<void> {
    if (this.kinds.of(raw.toSQL().sql) === 'read') return;
    if (!(await this.core.database.read(ctx, (unit) => this.isOn(unit)))) return;
    const message = 'A raw statement that may write cannot be judged as a stream. Await it.';
    throw new WritegateError('UNSUPPORTED_WRITE', message);
  }
}

function mayWrite(sql: string, kind: StatementKind): boolean {
  return kind === 'read' ? QUERIES.test(sql) : isDataKind(kind) || kind === 'script';
}
