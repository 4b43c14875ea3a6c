import type { Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import { assertFunction, Is, optionsChecker, type OptionType } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { currentFrame, enterFrame, enterFrameSync, isInside, leaveFrame, type Frame } from './ambient.js';
import type { Deadline } from './deadline.js';
import type { Transaction } from './drivers/knex-transactions.js';
import type { LayerTransaction } from './layer-transactions.js';

/** What a user may say of a call: who makes it, in which transaction, and with which exemptions. */
export interface Context {
  readonly actor?: Actor;
  /** Any knex transaction on the same database, or another layer's on a guarded driver. Inside `engine.transaction`, calls join without it. */
  readonly trx?: Transaction | LayerTransaction;
  /** Why the write is made. It is stored with each entry that the write adds to history. Empty text is no reason. */
  readonly reason?: string;
  /** What makes the write for the actor, such as `mcp`. It is stored with each entry that the write adds to history. */
  readonly via?: string;
  /** Skips `state_machine` rules, and nothing else. */
  readonly skipStateMachine?: boolean;
  /** Keeps supplied audit and readonly values on an update. */
  readonly preserveAudit?: boolean;
  /** Queues no effect and no workflow. */
  readonly skipAutomations?: boolean;
  /** Gets each warning, once the write has been accepted. */
  readonly onWarning?: (warning: Problem) => unknown;
  /** The write is a `CONFLICT` unless the stored row has these values. */
  readonly expect?: Readonly<Row>;
}

/** The run whose handler makes a call, and how many runs led to it. */
export interface Cause {
  readonly runId: string;
  readonly depth: number;
}

/** The search path that a call is to have, in place of the one that its connection has. */
export interface SearchPath {
  readonly from: string;
  readonly to: string;
}

/**
 * A user's context, checked and laid over the defaults. `cause` is required, so that a context which has not
 * been through `Contexts.resolve` cannot be passed for one.
 */
export interface CallContext extends Context {
  readonly cause: Cause | undefined;
  /** Set where the call will be rolled back whatever happens. */
  readonly isDryRun?: boolean;
  /** Set for an agent, whose update of one of these objects may not be carried out of them by a foreign key. */
  readonly writable?: ReadonlySet<string>;
  /** Set in the calls for a run of another tenant than the pool's. */
  readonly searchPath?: SearchPath;
  /** Set for a builder that has a `.timeout()`, and for a transition that a worker fires. */
  readonly deadline?: Deadline;
}

const EXEMPTIONS = ['skipStateMachine', 'preserveAudit', 'skipAutomations'] as const;

export const NO_CONTEXT: CallContext = Object.freeze({ cause: undefined });

/** A batch stores its reason once for each entry, so it must be short. */
const LONGEST_REASON = 2000;

export const REASON: OptionType = {
  expected: `text of at most ${LONGEST_REASON} characters, with no NUL among them`,
  accepts: (value) => Is.text.accepts(value) && value.length <= LONGEST_REASON,
};

const VIA: OptionType = {
  expected: 'a name of 1 to 32 letters, digits, "_" and "-"',
  accepts: (value) => typeof value === 'string' && /^[\w-]{1,32}$/.test(value),
};

const checkContext = optionsChecker<Context>('ctx', {
  actor: Is.actor,
  trx: Is.transaction,
  reason: REASON,
  via: VIA,
  skipStateMachine: Is.flag,
  preserveAudit: Is.flag,
  skipAutomations: Is.flag,
  onWarning: Is.callback,
  expect: Is.object,
});

/** A key that is undefined leaves the default as it is. */
function overlay(base: CallContext, ctx: Partial<CallContext>): CallContext {
  const result: Row = { ...base };
  for (const key in ctx) {
    const value = ctx[key as keyof CallContext];
    if (value !== undefined) result[key] = value;
  }
  return result as unknown as CallContext;
}

/** The defaults that one `withContext`, transaction or handler gives to the calls inside it. */
class Defaults implements Frame {
  readonly around = currentFrame();

  constructor(
    readonly owner: Contexts,
    public ctx: Partial<CallContext>,
  ) {}

  /**
   * Work that outlives the frame keeps its actor and its reason, as a request's handlers must. It loses its
   * exemptions, and its deadline.
   */
  end(): void {
    const kept = { ...this.ctx };
    for (const exemption of EXEMPTIONS) delete kept[exemption];
    delete kept.deadline;
    this.ctx = kept;
    const isEmpty = Object.values(kept).every((value) => value === undefined);
    leaveFrame(this, !isEmpty);
  }
}

/** Works out the context of each call to one engine. */
export class Contexts {
  private readonly byTransaction = new WeakMap<object, Defaults | Context>();

  /** Checks a user's context. What it leaves out comes from its transaction, or else from the frames around the call. */
  resolve(given?: Context): CallContext {
    const ctx = given ?? NO_CONTEXT;
    if (ctx !== NO_CONTEXT) checkContext(ctx);
    let defaults = this.defaultsIn(currentFrame(), NO_CONTEXT);
    const trx = ctx.trx ?? defaults.trx;
    const bound = trx && this.byTransaction.get(trx);
    if (bound instanceof Defaults) {
      if (!isInside(bound)) defaults = this.defaultsIn(bound, defaults);
    } else if (bound) {
      defaults = overlay(defaults, bound);
    }
    return ctx === NO_CONTEXT ? defaults : overlay(defaults, ctx);
  }

  /** `engine.withContext`. */
  async withContext<T>(given: Context, work: () => T | PromiseLike<T>): Promise<T> {
    assertFunction(work, 'The work');
    checkContext(given ?? undefined);
    return this.within({ ...given }, work);
  }

  /** Makes `ctx` the default inside `work`, and for any call that names `trx`, wherever it is made. */
  async within<T>(ctx: Partial<CallContext>, work: () => T | PromiseLike<T>, trx?: Transaction): Promise<T> {
    const frame = new Defaults(this, ctx);
    if (trx) this.byTransaction.set(trx, frame);
    try {
      return await enterFrame(frame, work);
    } finally {
      frame.end();
    }
  }

  /** The same for `work` that must be done when this returns. */
  withinSync<T>(ctx: Partial<CallContext>, work: () => T): T {
    const frame = new Defaults(this, ctx);
    try {
      return enterFrameSync(frame, work);
    } finally {
      frame.end();
    }
  }

  /** Gives a guard's context to the calls that name a transaction of that guard. */
  bind(trx: Transaction, ctx: Context): void {
    this.byTransaction.set(trx, { ...this.boundByGuard(ctx.trx), ...ctx, trx: undefined });
  }

  /** Gives a savepoint the context of the transaction that it is in. */
  inherit(savepoint: Transaction, outer: Transaction): void {
    const bound = this.byTransaction.get(outer);
    if (bound) this.byTransaction.set(savepoint, bound);
  }

  /** The context that a transaction has from the guard that opened it. */
  boundByGuard(trx: Context['trx']): Context | undefined {
    const bound = trx && this.byTransaction.get(trx);
    return bound instanceof Defaults ? undefined : bound;
  }

  private defaultsIn(frame: Frame | undefined, base: CallContext): CallContext {
    if (!frame) return base;
    const outer = this.defaultsIn(frame.around, base);
    return frame instanceof Defaults && frame.owner === this ? overlay(outer, frame.ctx) : outer;
  }
}
