import { EventEmitter } from 'node:events';
import type { Knex } from 'knex';
import type { CallContext, Context, SearchPath } from '../../db/context.js';
import type { Transaction } from '../../db/drivers/knex-transactions.js';
import { isKnexTransaction } from '../../db/layer-transactions.js';
import { UserScope, type Scope } from '../../db/scope.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { assertFunction, invalidInput } from '../../schema/options.js';
import { isThenable } from '../../schema/thenable.js';
import { IS_A_PART } from './inspect.js';
import { Interceptor } from './intercept.js';
import {
  checkBeforeConnecting,
  clientOf,
  hasRawStatement,
  instanceOn,
  override,
  type Builder,
  type Client,
  type Compiler,
  type Raw,
  type Runner,
} from './knex-internals.js';
import { RawStatements } from './raw-statement.js';
import { readDeadline } from './timeouts.js';

/** An engine's ways of handing out a knex whose writes are checked. */
export interface KnexGuard {
  /** `engine.guard`. */
  readonly guard: (ctx?: Context) => Knex;
  /** `engine.transaction`. */
  readonly transaction: <T>(work: (trx: Transaction) => PromiseLike<T> | T, ctx?: Context) => Promise<T>;
  /** Makes a transaction that Writegate opened a guarded one, before the user's code gets it. */
  readonly guardTransaction: (trx: Transaction) => Transaction;
}

export function createKnexGuard(core: EngineCore): KnexGuard {
  const { database, contexts } = core;
  const base = clientOf(database.knex);
  const interceptor = new Interceptor(core);
  const rawStatements = new RawStatements(core);
  /** The builders whose own SQL has been asked for. Any other that is compiled is a part of one of them. */
  const compiling: Builder[] = [];

  class GuardedBuilder extends (base.queryBuilder().constructor as new (client: Client) => Builder) {
    override toSQL(method?: string, zone?: string): ReturnType<Builder['toSQL']> {
      compiling.push(this);
      try {
        return super.toSQL(method, zone);
      } finally {
        compiling.pop();
      }
    }

    override transacting(trx: unknown): Builder {
      return keepGuarded(this, trx, () => super.transacting(trx));
    }
  }

  class GuardedRaw extends (base.raw('').constructor as new (client: Client) => Raw) {
    override transacting(trx: unknown): Builder {
      return keepGuarded(this, trx, () => super.transacting(trx));
    }
  }

  /** knex's `transacting` hands a builder over to the transaction's client, which may be unguarded. */
  function keepGuarded(builder: Builder, trx: unknown, handOver: () => void): Builder {
    const own = builder.client as GuardedClient;
    handOver();
    if (builder.client !== own) {
      const ctx = { ...own.ctx, trx: trx as Transaction };
      builder.client = Object.assign(Object.create(GuardedClient.prototype) as Client, builder.client, {
        ctx,
      });
    }
    return builder;
  }

  /** knex makes a transaction's client from its parent's class, so the guard carries over to transactions. */
  class GuardedClient extends (base.constructor as new () => Client) {
    /** The context of the guard or, on a transaction's client, just that `trx`. */
    declare ctx: Context | undefined;

    override queryBuilder(): Builder {
      return new GuardedBuilder(this);
    }

    override raw(...args: unknown[]): Builder {
      return new GuardedRaw(this).set(...args);
    }

    override queryCompiler(builder: Builder, bindings?: unknown[]): Compiler {
      if (compiling.at(-1) !== builder) interceptor.refuse(builder, IS_A_PART);
      return super.queryCompiler(builder, bindings);
    }

    override runner(builder: Builder): Runner {
      if (!interceptor.wants(builder)) return this.uncheckedRunner(builder);
      const passOn = (instead = builder): Promise<unknown> => this.uncheckedRunner(instead).run();
      return {
        run: async () => {
          const ctx = contexts.resolve(this.ctx);
          const deadline = readDeadline(base, builder);
          return interceptor.run(builder, deadline ? { ...ctx, deadline } : ctx, passOn);
        },
        stream: (...args) => {
          interceptor.refuse(builder, 'it is run as a stream. Await it.');
          const check = (): Promise<void> => interceptor.refuseIndirect(builder, contexts.resolve(this.ctx));
          return checkBeforeConnecting(this.uncheckedRunner(builder), check).stream(...args);
        },
      };
    }

    override transaction(
      container: (trx: Transaction) => unknown,
      config?: unknown,
      outer?: unknown,
    ): unknown {
      const start = (trx: Transaction): unknown => {
        if (this.transacting && this.ctx?.trx) contexts.inherit(trx, this.ctx.trx as Transaction);
        else if (this.ctx) contexts.bind(trx, this.ctx);
        return container(guardTransaction(trx));
      };
      const ctx = contexts.resolve(this.ctx);
      const isPartOfOurs = this.transacting ? UserScope.ofClient(this) : (ctx.trx ?? database.ambientScope());
      if (!isPartOfOurs) {
        const searchPath = this.transacting ? undefined : ctx.searchPath;
        return super.transaction(searchPath ? startingUnder(searchPath, start) : start, config, outer);
      }
      return database.usersTransaction(ctx, (scope) => {
        const result = start(scope.trx);
        return isThenable(result) ? result : scope.untilEndedByHand();
      });
    }

    /** Runs a query as knex would, in the transaction that a call of the engine would join. */
    private uncheckedRunner(builder: Builder): Runner {
      const ctx = contexts.resolve(this.ctx);
      const runnerIn = (trx: Transaction | undefined): Runner => {
        const runner = super.runner.call(trx ? clientOf(trx) : this, builder);
        return hasRawStatement(builder) ? rawStatements.watch(runner, builder, ctx, trx) : runner;
      };
      if (ctx.searchPath && !this.transacting) return runnerInOwnTransaction(ctx, runnerIn);
      if (ctx.trx && !isKnexTransaction(ctx.trx)) return runnerInOwnTransaction(ctx, runnerIn);
      if (ctx.trx || this.transacting) return runnerIn(ctx.trx);
      const scope = database.ambientScope();
      if (!(scope instanceof Promise)) return runnerIn(scope?.trx);
      // A stream cannot wait for the outcome of the transaction that it has outlived, and it only reads.
      scope.catch(() => undefined);
      return Object.assign(runnerIn(undefined), {
        run: () => scope.then((next: Scope | undefined) => runnerIn(next?.trx).run()),
      });
    }
  }

  /** A query needs a transaction of ours to have a tenant's search path in, or to join one of another data layer. */
  function runnerInOwnTransaction(ctx: CallContext, runnerIn: (trx: Transaction) => Runner): Runner {
    return {
      run: () => database.transaction(ctx, ({ trx }) => runnerIn(trx).run()),
      stream() {
        throw invalidInput(
          "In a tenant's run or another layer's transaction, a stream must be made from the trx of a transaction.",
        );
      },
    };
  }

  /** The statement is sent before any that `start` makes. If it fails, the transaction takes no others. */
  function startingUnder(
    { to }: SearchPath,
    start: (trx: Transaction) => unknown,
  ): (trx: Transaction) => unknown {
    return (trx) => {
      const client = clientOf(trx);
      // It takes knex's own runner, since the guard's may first ask whether capture is on.
      const runner = base.runner.call(client, client.raw(database.dialect.searchPaths!.set, [to]));
      runner.run().catch(() => undefined);
      return start(trx);
    };
  }

  function guardTransaction(trx: Transaction): Transaction {
    const client = Object.setPrototypeOf(clientOf(trx), GuardedClient.prototype) as GuardedClient;
    client.ctx = { trx };
    return guardBatchInsert(trx);
  }

  let model: Knex | undefined;

  /** A guarded instance on the pool of `source`, whose listeners hear its queries too. */
  function guardedCopy(source: Client, ctx: Context | undefined, userParams: unknown): Knex {
    const client = Object.assign(
      Object.create(GuardedClient.prototype) as GuardedClient,
      source,
      new EventEmitter(),
    );
    model ??= database.knex.withUserParams({});
    const knex = instanceOn(model, client, userParams);
    client.ctx = ctx;
    client.guards = [knex, ...(source.guards ?? [])];
    // knex's migrator changes the config of the instance that it is given.
    client.config = { ...source.config };
    client.emit = (...event: [string, ...unknown[]]) => {
      EventEmitter.prototype.emit.apply(client, event);
      knex.emit(...event);
      return source.emit(...event);
    };
    override(knex, 'withUserParams', (params) => guardedCopy(client, ctx, params));
    return guardBatchInsert(knex);
  }

  return {
    guard(ctx) {
      contexts.resolve(ctx);
      return guardedCopy(base, ctx, database.knex.userParams);
    },
    async transaction(work, given) {
      assertFunction(work, 'The work');
      const ctx = contexts.resolve(given);
      const defaults = { ...contexts.boundByGuard(ctx.trx), ...given, trx: undefined };
      return database.usersTransaction(ctx, ({ trx }) =>
        contexts.within(defaults, () => work(guardTransaction(trx)), trx),
      );
    },
    guardTransaction,
  };
}

/** `batchInsert(…).transacting(trx)` builds its inserts on `trx`, which may be unguarded. */
function guardBatchInsert<K extends Knex>(knex: K): K {
  const batchInsert = knex.batchInsert.bind(knex);
  override(knex, 'batchInsert', ((...args: Parameters<Knex['batchInsert']>) => {
    const batch = batchInsert(...args);
    const transacting = batch.transacting.bind(batch);
    batch.transacting = (trx) =>
      transacting(trx && (((table: string) => knex(table).transacting(trx)) as Transaction));
    return batch;
  }) as Knex['batchInsert']);
  return knex;
}
