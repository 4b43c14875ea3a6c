import { AsyncLocalStorage } from 'node:async_hooks';
import type { Transaction } from './database.js';
import type { HookContext } from '../rules/draft.js';
import type { Actor } from '../schema/actor.js';
import type { Problem } from '../schema/errors.js';
import { assertFunction, checkOptions, invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import type { HistoryDetail, Source } from '../system/history.js';

/** Who makes a call, in which transaction, and with which exemptions. */
export interface Context {
  readonly actor?: Actor;
  /** Any knex transaction on the same database. Inside `engine.transaction`, calls join without it. */
  readonly trx?: Transaction;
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

/** The run whose handler makes a write, and how many runs led to it. */
export interface Cause {
  readonly runId: string;
  readonly depth: number;
}

/** A context, with what Writegate's own doors add to it. */
export interface WriteContext extends Context, Pick<HookContext, 'trusted'> {
  readonly source?: Source;
  readonly cause?: Cause;
  /** The named transition that this write makes. */
  readonly firing?: HistoryDetail & { readonly field: string; readonly restartsWait?: boolean };
}

const KEYS: (keyof WriteContext)[] = [
  ...([
    'actor',
    'trx',
    'skipStateMachine',
    'preserveAudit',
    'skipAutomations',
    'onWarning',
    'expect',
  ] as const),
  ...(['trusted', 'source', 'cause', 'firing'] as const),
];
const NONE: WriteContext = Object.freeze({});

function checked(ctx: WriteContext): WriteContext {
  checkOptions(ctx, KEYS, 'ctx');
  const id = (ctx.actor as Partial<Actor> | null | undefined)?.id;
  if (ctx.actor && typeof id !== 'string' && typeof id !== 'number') {
    throw invalidInput('An actor must be an object with an id that is text or a number.');
  }
  return ctx;
}

/** One engine's default context. */
export class Contexts {
  private readonly defaults = new AsyncLocalStorage<WriteContext | undefined>();

  /** A caller's context, laid over the default one. */
  resolve(ctx: WriteContext | undefined): WriteContext {
    const base = this.defaults.getStore();
    if (ctx === undefined || ctx === null) return base ?? NONE;
    if (!base) return checked(ctx);
    const given = Object.entries(checked(ctx)).filter(([, value]) => value !== undefined);
    return { ...base, ...Object.fromEntries(given) };
  }

  async within<T>(ctx: WriteContext, work: () => T | PromiseLike<T>): Promise<T> {
    assertFunction(work, 'The work');
    // A query builder starts when it is awaited, which must happen in here.
    return this.defaults.run(this.resolve(ctx), async () => await work());
  }

  /** Runs `work` with no default context. */
  without<T>(work: () => T): T {
    return this.defaults.getStore() ? this.defaults.run(undefined, work) : work();
  }
}
