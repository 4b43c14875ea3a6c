import { Contexts, type CallContext } from '../db/context.js';
import type { Database } from '../db/database.js';
import type { Transaction } from '../db/drivers/knex-transactions.js';
import { runSteps, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Logger } from '../schema/logger.js';
import { lookUp } from '../schema/look-up.js';
import { Catalog, PreviewCatalog } from '../system/catalog.js';
import { Cascades } from './cascades.js';
import type { ShortPath } from './choose-way.js';
import { ObjectRead, type EngineParts } from './object-read.js';
import { ObjectWrite } from './object-write.js';
import { publishRefusal, publishRefusedRows } from './refusal-channel.js';
import type { RegisteredObject } from './registered-object.js';
import type { RowScopes } from './row-scope.js';
import type { Need, Stage } from './stage.js';
import { assertNoneUnseen } from './unseen-rows.js';
import { Warnings } from './warnings.js';
import type { WriteContext } from './write-context.js';

/** What every entry point shares: the database, the objects, the clock and the logger. It opens each call. */
export class EngineCore implements EngineParts {
  readonly contexts = new Contexts();
  readonly catalog: Catalog;
  readonly cascades: Cascades;

  constructor(
    readonly database: Database,
    readonly objects: ReadonlyMap<string, RegisteredObject>,
    private readonly clock: () => Date | number,
    readonly logger: Required<Logger>,
    readonly shortPaths: ReadonlySet<ShortPath>,
    readonly scopes: RowScopes | undefined,
    CatalogClass = Catalog,
  ) {
    this.catalog = new CatalogClass(
      database,
      [...objects.values()].map(({ compiled }) => compiled.object),
    );
    this.cascades = new Cascades(database, this.catalog, objects);
  }

  /** A core for reading a database that may not have been migrated. It shares none of this one's contexts. */
  preview(database = this.database): EngineCore {
    const { objects, clock, logger, shortPaths, scopes } = this;
    return new EngineCore(database, objects, clock, logger, shortPaths, scopes, PreviewCatalog);
  }

  now(): Date {
    const now = new Date(this.clock());
    if (Number.isNaN(now.getTime()))
      throw new WritegateError('INVALID_CONFIG', 'clock must give a Date or epoch milliseconds.');
    return now;
  }

  registered(name: string): RegisteredObject {
    return lookUp(this.objects, 'object', name);
  }

  /** Runs a stage, and fetches what it needs. While that comes at once, there is no promise to wait for. */
  run<T>(unit: UnitOfWork, stage: Stage<T>): T | Promise<T> {
    return runSteps(stage, (need) => this.fetch(unit, need));
  }

  /**
   * Runs a stage for a caller that cannot wait, on an `autocommit` unit whose driver is synchronous. It throws
   * `UNSUPPORTED_WRITE` if the stage needs anything asynchronous.
   */
  runSync<T>(unit: UnitOfWork, stage: Stage<T>): T {
    unit.isSynchronous = true;
    return this.run(unit, stage) as T;
  }

  /** A write to one object in a unit of work that is under way. Its caller must end with `judgeResult`. */
  *open(
    unit: UnitOfWork,
    registered: RegisteredObject,
    ctx: WriteContext,
    warnings: Warnings,
  ): Steps<ObjectWrite> {
    const table = yield* this.catalog.table(unit, registered.compiled.object);
    return new ObjectWrite(this, unit, registered, table, ctx, warnings);
  }

  /**
   * Runs `work` all or nothing, and then delivers its warnings. It may be run again after a lost race.
   * `whole` takes the warnings of a write that is a part of a longer call, to be logged once at its end.
   */
  async write<T>(
    name: string,
    ctx: WriteContext,
    work: (write: ObjectWrite) => Promise<T>,
    whole?: Warnings,
  ): Promise<T> {
    const registered = this.registered(name);
    let warnings!: Warnings;
    let lastAttempt!: UnitOfWork;
    const attempt = async (unit: UnitOfWork): Promise<T> => {
      lastAttempt = unit;
      warnings = new Warnings(ctx.onWarning);
      const table = this.catalog.knownTable(registered.compiled.object);
      const write = table
        ? new ObjectWrite(this, unit, registered, table, ctx, warnings)
        : await unit.run(this.open(unit, registered, ctx, warnings));
      const result = await work(write);
      const judging = write.run(write.judgeResult());
      if (judging) await judging;
      return result;
    };
    let result: T;
    try {
      result = await this.database.write(ctx, attempt);
    } catch (error) {
      publishRefusal(name, ctx, error);
      throw error;
    }
    publishRefusedRows(lastAttempt);
    if (whole) warnings.passTo(whole);
    else warnings.deliver(this.logger);
    return result;
  }

  /** Runs `work`, which only reads, with no lock. */
  async read<T>(name: string, ctx: WriteContext, work: (read: ObjectRead) => Promise<T>): Promise<T> {
    const registered = this.registered(name);
    return this.database.read(ctx, async (unit) => {
      const table = await unit.run(this.catalog.table(unit, registered.compiled.object));
      return work(new ObjectRead(this, unit, registered, table, ctx));
    });
  }

  /** Reads Writegate's own tables, in the caller's transaction if there is one. */
  async readOwn<T>(
    work: (unit: UnitOfWork) => Promise<T>,
    ctx: CallContext = this.contexts.resolve(),
  ): Promise<T> {
    return this.database.read(ctx, (unit) => this.withOwnTables(unit, work));
  }

  /** Writes Writegate's own tables, all or nothing. */
  async writeOwn<T>(
    work: (unit: UnitOfWork) => Promise<T>,
    ctx: CallContext = this.contexts.resolve(),
  ): Promise<T> {
    return this.database.write(ctx, (unit) => this.withOwnTables(unit, work));
  }

  /** Runs the user's callbacks in the middle of a write. Their own calls join it, and have its actor, reason, `via` and cause. */
  runCallbacks<T>(unit: UnitOfWork, work: (trx: Transaction) => Promise<T>): Promise<T> {
    const { actor, reason, via, cause } = unit.ctx;
    return unit.runUserCode(({ trx }) =>
      this.contexts.within({ actor, reason, via, cause }, () => work(trx), trx),
    );
  }

  private async withOwnTables<T>(unit: UnitOfWork, work: (unit: UnitOfWork) => Promise<T>): Promise<T> {
    await unit.run(this.catalog.checkFormat(unit));
    return work(unit);
  }

  private fetch(unit: UnitOfWork, need: Need): unknown {
    if ('sql' in need || 'start' in need) return unit.answer(need);
    return 'tableOf' in need
      ? unit.run(this.catalog.table(unit, need.tableOf))
      : unit.run(assertNoneUnseen(this.database, unit, need.unseen));
  }
}

/** An engine shows its users nothing of its core, but a guarded driver is given the engine alone. */
export const coresByEngine = new WeakMap<object, EngineCore>();

export function coreOf(engine: object): EngineCore {
  const core = coresByEngine.get(engine);
  if (core) return core;
  throw new WritegateError('INVALID_INPUT', 'The first argument must be an engine from createEngine.');
}
