import type { TableName } from '../../db/dialects/facts.js';
import { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import type { Claim } from '../../tables/write-routes.js';
import { mayCascade, runWithCascades } from './cascades.js';
import { throwDriversError } from './driver-errors.js';
import { runChecked } from './checked-write.js';
import { Destinations } from './destinations.js';
import { findJoinedNames, Inspector, type Targets } from './inspect.js';
import { findBoundBuilders, hasClause, isWrite, type Builder } from './knex-internals.js';
import { WrittenTables, type Written } from './tables.js';

/** Runs a statement, or another in its place, as knex would. */
type PassOn = (instead?: Builder) => Promise<unknown>;

/** Decides what becomes of each statement: it goes through the pipeline, is passed on to knex, or is refused. */
export class Interceptor {
  private readonly tables: WrittenTables;
  private readonly destinations: Destinations;
  private readonly inspector: Inspector;

  constructor(private readonly core: EngineCore) {
    this.tables = new WrittenTables(core.database, core.catalog.claims);
    this.destinations = new Destinations(core.database, core.catalog.claims);
    this.inspector = new Inspector(core, this.destinations);
  }

  /** Whether a statement must be run by `run`. Any other is knex's alone. */
  wants(builder: Builder): boolean {
    if (isWrite(builder)) return true;
    if (builder.isRawInstance) return findBoundBuilders(builder).length > 0;
    return this.core.database.dialect.supportsWritableCte && hasClause(builder, 'with');
  }

  run(builder: Builder, ctx: WriteContext, passOn: PassOn): Promise<unknown> {
    const targets = this.findTargets(builder);
    const { written } = targets;
    const claim = written && this.destinations.claimedAs(written);
    if (this.needsInspection(targets, claim) || (!claim && this.hasUnknownCascades(builder, written))) {
      return this.inspectAndRun(builder, targets, ctx, passOn);
    }
    return this.send(builder, written, claim, ctx, passOn);
  }

  /** Throws if a write to a registered table's name is about to run where the pipeline cannot see it. */
  refuse(builder: Builder, reason: string): void {
    const written = isWrite(builder) ? this.tables.writtenBy(builder) : undefined;
    const [claim] = written ? this.core.catalog.claims.named(written.name) : [];
    if (claim) throw cannotJudge(claim.object.name, reason);
  }

  /** Rejects if a statement that `refuse` has let by would change a registered table under another name. */
  async refuseIndirect(builder: Builder, ctx: WriteContext): Promise<void> {
    const targets = this.findTargets(builder);
    if (this.needsInspection(targets, undefined)) await this.inspect(builder, targets, ctx);
  }

  private findTargets(builder: Builder): Targets {
    const inside = this.tables.writtenInside(builder);
    if (!isWrite(builder)) return { written: undefined, others: inside, joined: [] };
    const written = this.tables.writtenBy(builder);
    const others = written ? inside : [...inside, ...this.tables.namedBy(builder)];
    return { written, others, joined: findJoinedNames(this.core, builder) };
  }

  private needsInspection({ written, others, joined }: Targets, claim: Claim | undefined): boolean {
    const { destinations } = this;
    const leadsNowhere = (table: TableName): boolean =>
      destinations.isHarmless(table) && this.core.cascades.knownFrom(table)?.length === 0;
    if (!others.every(leadsNowhere)) return true;
    if (claim) return false;
    if (written && !destinations.isHarmless(written)) return true;
    return joined.some((table) => !destinations.isHarmless(table));
  }

  private hasUnknownCascades(builder: Builder, written: Written | undefined): boolean {
    return written !== undefined && mayCascade(builder) && !this.core.cascades.knownFrom(written);
  }

  private inspectAndRun(
    builder: Builder,
    targets: Targets,
    ctx: WriteContext,
    passOn: PassOn,
  ): Promise<unknown> {
    const { written, others, joined } = targets;
    const work = async (): Promise<unknown> => {
      const claim = await this.inspect(builder, targets, ctx);
      const result = await this.send(builder, written, claim, ctx, passOn);
      this.destinations.confirm([written ?? [], others, joined].flat());
      return result;
    };
    if (builder._connection || !this.isInTransaction(ctx)) return work();
    // The two take one turn, so that neither a later statement nor the COMMIT can come between them.
    return this.core.database.transaction(ctx, work).catch(throwDriversError);
  }

  private send(
    builder: Builder,
    written: Written | undefined,
    claim: Claim | undefined,
    ctx: WriteContext,
    passOn: PassOn,
  ): Promise<unknown> {
    if (!written || isEmpty(builder)) return passOn();
    if (!claim) return runWithCascades(this.core, builder, written, ctx, passOn);
    return runChecked(this.core, claim.object.name, builder, written, ctx);
  }

  /** Looks at the catalog on the connection that the statement will run on, since that has the search path. */
  private async inspect(builder: Builder, targets: Targets, ctx: WriteContext): Promise<Claim | undefined> {
    const { database } = this.core;
    const work = (unit: UnitOfWork): Promise<Claim | undefined> =>
      this.inspector.inspect(unit, builder, targets);
    try {
      if (builder._connection) return await work(new UnitOfWork(database, builder._connection, ctx, 'read'));
      return await database.read(ctx, work);
    } catch (error) {
      return throwDriversError(error);
    }
  }

  private isInTransaction(ctx: WriteContext): boolean {
    const scope = this.core.database.ambientScope();
    // Work that has outlived its transaction hears of a rollback when its statement runs.
    if (scope instanceof Promise) scope.catch(() => undefined);
    return (scope ?? ctx.trx) !== undefined;
  }
}

/** A write with no values is left to knex, which has its own answer to it. */
function isEmpty({ _method: method, _single: { insert, update = {}, counter } }: Builder): boolean {
  if (method === 'insert') return insert === undefined || (Array.isArray(insert) && insert.length === 0);
  return method === 'update' && !counter && Object.values(update).every((value) => value === undefined);
}
