import { WritegateError } from '../schema/errors.js';
import type { Session } from '../db/unit-of-work.js';
import type { Store, Transaction } from '../db/database.js';
import { Contexts, type Context, type WriteContext } from './context.js';
import { Write } from './object-write.js';
import { lookUp, type Target } from './registered-object.js';
import { Warnings, type Logger } from './warnings.js';

export interface WriteOptions {
  /** Set where the work calls the user's code. Then it runs just once, in a transaction that the code can join. */
  readonly callbacks?: boolean;
  /** The warnings of a longer call that this write is a part of, to be logged once at its end. */
  readonly warnings?: Warnings;
}

/** What every door shares: the store, the objects, the clock and the logger. It opens each write. */
export class Writer {
  readonly contexts = new Contexts();
  /** Makes a transaction that Writegate opened a guarded one, before the user's code gets it. `guardOf` sets it. */
  guarded!: (trx: Transaction, ctx: Context | undefined) => Transaction;

  constructor(
    readonly store: Store,
    readonly targets: ReadonlyMap<string, Target>,
    private readonly clock: () => Date | number,
    readonly logger: Required<Logger>,
  ) {}

  now(): Date {
    const now = new Date(this.clock());
    if (Number.isNaN(now.getTime()))
      throw new WritegateError('INVALID_CONFIG', 'clock must give a Date or epoch milliseconds.');
    return now;
  }

  target(name: string): Target {
    return lookUp(this.targets, 'object', name);
  }

  /** A write to one object on a session that is open already. */
  async open(session: Session, target: Target, ctx: WriteContext, warnings: Warnings): Promise<Write> {
    const table = await this.store.table(session, target.hooks.object);
    return new Write(this, session, target, table, ctx, warnings);
  }

  /** Runs `work` all or nothing, and then delivers its warnings. It may be run again after a lost race. */
  async write<T>(
    name: string,
    given: WriteContext | undefined,
    work: (write: Write) => Promise<T>,
    { callbacks, warnings: whole }: WriteOptions = {},
  ): Promise<T> {
    const target = this.target(name);
    const ctx = this.contexts.resolve(given);
    let warnings!: Warnings;
    const attempt = async (session: Session): Promise<T> => {
      warnings = new Warnings(ctx.onWarning);
      const table = this.store.known(target.hooks.object);
      const write = table
        ? new Write(this, session, target, table, ctx, warnings)
        : await this.open(session, target, ctx, warnings);
      const result = await work(write);
      write.assertAccepted();
      return result;
    };
    const result = await (callbacks
      ? this.store.transaction(ctx.trx, attempt)
      : this.store.atomically(ctx.trx, attempt));
    if (whole) warnings.passTo(whole);
    else warnings.deliver(this.logger);
    return result;
  }

  /** `write`, for work that may insert: a lifecycle's `create.validate` is the user's code. */
  create<T>(
    name: string,
    ctx: WriteContext | undefined,
    work: (write: Write) => Promise<T>,
    options?: WriteOptions,
  ): Promise<T> {
    const vets = this.targets.get(name)?.extensions.some((extension) => extension.vet);
    return this.write(name, ctx, work, vets ? { ...options, callbacks: true } : options);
  }

  /** Reads Writegate's own tables, in the caller's transaction if there is one. */
  async readOwn<T>(work: (session: Session) => Promise<T>, ctx?: WriteContext): Promise<T> {
    return this.store.read(this.contexts.resolve(ctx).trx, (session) =>
      this.store.checkFormat(session).then(() => work(session)),
    );
  }

  /** Writes Writegate's own tables, all or nothing. */
  async writeOwn<T>(work: (session: Session) => Promise<T>, ctx?: WriteContext): Promise<T> {
    return this.store.atomically(this.contexts.resolve(ctx).trx, (session) =>
      this.store.checkFormat(session).then(() => work(session)),
    );
  }

  /** Runs `work`, which only reads, with no lock. */
  async read<T>(
    name: string,
    given: WriteContext | undefined,
    work: (write: Write) => Promise<T>,
  ): Promise<T> {
    const target = this.target(name);
    const ctx = this.contexts.resolve(given);
    return this.store.read(ctx.trx, async (session) =>
      work(await this.open(session, target, ctx, new Warnings())),
    );
  }
}
