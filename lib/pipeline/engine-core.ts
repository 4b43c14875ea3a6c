import type { Database, Transaction } from '../db/database.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import type { Logger } from '../schema/logger.js';
import { lookUp } from '../schema/look-up.js';
import { Contexts, type Context, type WriteContext } from '../db/context.js';
import { ObjectWrite } from './object-write.js';
import type { RegisteredObject } from './registered-object.js';
import { Warnings } from './warnings.js';

export interface WriteOptions {
  /** Set where the work calls the user's code. Then it runs just once, in a transaction that the code can join. */
  readonly callbacks?: boolean;
  /** The warnings of a longer call that this write is a part of, to be logged once at its end. */
  readonly warnings?: Warnings;
}

/** What every door shares: the store, the objects, the clock and the logger. It opens each write. */
export class EngineCore {
  readonly contexts = new Contexts();
  /** Makes a transaction that Writegate opened a guarded one, before the user's code gets it. `guardOf` sets it. */
  guarded!: (trx: Transaction, ctx: Context | undefined) => Transaction;

  constructor(
    readonly database: Database,
    readonly objects: ReadonlyMap<string, RegisteredObject>,
    private readonly clock: () => Date | number,
    readonly logger: Required<Logger>,
  ) {}

  now(): Date {
    const now = new Date(this.clock());
    if (Number.isNaN(now.getTime()))
      throw new WritegateError('INVALID_CONFIG', 'clock must give a Date or epoch milliseconds.');
    return now;
  }

  registered(name: string): RegisteredObject {
    return lookUp(this.objects, 'object', name);
  }

  /** A write to one object on a session that is open already. */
  async open(
    unit: UnitOfWork,
    registered: RegisteredObject,
    ctx: WriteContext,
    warnings: Warnings,
  ): Promise<ObjectWrite> {
    const table = await this.database.table(unit, registered.compiled.object);
    return new ObjectWrite(this, unit, registered, table, ctx, warnings);
  }

  /** Runs `work` all or nothing, and then delivers its warnings. It may be run again after a lost race. */
  async write<T>(
    name: string,
    given: WriteContext | undefined,
    work: (write: ObjectWrite) => Promise<T>,
    { callbacks, warnings: whole }: WriteOptions = {},
  ): Promise<T> {
    const registered = this.registered(name);
    const ctx = this.contexts.resolve(given);
    let warnings!: Warnings;
    const attempt = async (unit: UnitOfWork): Promise<T> => {
      warnings = new Warnings(ctx.onWarning);
      const table = this.database.known(registered.compiled.object);
      const write = table
        ? new ObjectWrite(this, unit, registered, table, ctx, warnings)
        : await this.open(unit, registered, ctx, warnings);
      const result = await work(write);
      write.assertAccepted();
      return result;
    };
    const result = await (callbacks
      ? this.database.transaction(ctx.trx, attempt)
      : this.database.atomically(ctx.trx, attempt));
    if (whole) warnings.passTo(whole);
    else warnings.deliver(this.logger);
    return result;
  }

  /** `write`, for work that may insert: a lifecycle's `create.validate` is the user's code. */
  create<T>(
    name: string,
    ctx: WriteContext | undefined,
    work: (write: ObjectWrite) => Promise<T>,
    options?: WriteOptions,
  ): Promise<T> {
    const vets = this.objects.get(name)?.extensions.some((extension) => extension.validateInsert);
    return this.write(name, ctx, work, vets ? { ...options, callbacks: true } : options);
  }

  /** Reads Writegate's own tables, in the caller's transaction if there is one. */
  async readOwn<T>(work: (unit: UnitOfWork) => Promise<T>, ctx?: WriteContext): Promise<T> {
    return this.database.read(this.contexts.resolve(ctx).trx, (unit) =>
      this.database.checkFormat(unit).then(() => work(unit)),
    );
  }

  /** Writes Writegate's own tables, all or nothing. */
  async writeOwn<T>(work: (unit: UnitOfWork) => Promise<T>, ctx?: WriteContext): Promise<T> {
    return this.database.atomically(this.contexts.resolve(ctx).trx, (unit) =>
      this.database.checkFormat(unit).then(() => work(unit)),
    );
  }

  /** Runs `work`, which only reads, with no lock. */
  async read<T>(
    name: string,
    given: WriteContext | undefined,
    work: (write: ObjectWrite) => Promise<T>,
  ): Promise<T> {
    const registered = this.registered(name);
    const ctx = this.contexts.resolve(given);
    return this.database.read(ctx.trx, async (unit) =>
      work(await this.open(unit, registered, ctx, new Warnings())),
    );
  }
}
