import { EventEmitter } from 'node:events';
import type { Knex } from 'knex';
import type { Transaction } from '../../db/database.js';
import type { Context } from '../../db/context.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { Interceptor, isWrite } from './intercept.js';
import {
  clientOf,
  instanceOn,
  override,
  type Builder,
  type Client,
  type Compiler,
  type Runner,
} from './knex-internals.js';

/** A transaction copies its client's prototype and config, and nothing else, so the guard lives in those. */
const CONTEXT = Symbol('writegate context');
const transactions = new WeakMap<Client, Transaction>();

/** Makes the function behind `engine.guard`. */
export function createGuard(core: EngineCore): (ctx?: Context) => Knex {
  const { database, contexts } = core;
  const base = clientOf(database.knex);
  const interceptor = new Interceptor(core);
  const contextOf = (client: Client): Context | undefined => client.config[CONTEXT] as Context | undefined;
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

    /** knex would hand the builder over to the transaction's client, which may be unguarded. */
    override transacting(trx: unknown): Builder {
      const own = this.client;
      super.transacting(trx);
      if (this.client !== own) this.client = guardedView(trx as Transaction, own);
      return this;
    }
  }

  class GuardedClient extends (base.constructor as new () => Client) {
    override queryBuilder(): Builder {
      return new GuardedBuilder(this);
    }

    override queryCompiler(builder: Builder, bindings?: unknown[]): Compiler {
      if (compiling.at(-1) !== builder) {
        interceptor.refuse(
          builder,
          'it is a part of another statement, such as a WITH clause. Run it by itself.',
        );
      }
      return super.queryCompiler(builder, bindings);
    }

    override runner(builder: Builder): Runner {
      const own = transactions.get(this);
      const trx =
        own ??
        contexts.resolve(contextOf(this)).trx ??
        (this.transacting ? undefined : database.ambient?.trx);
      const writes = isWrite(builder);
      if (!trx && !writes) return super.runner(builder);
      const runner = super.runner.call(trx && !own ? clientOf(trx) : this, builder);
      const passOn = runner.run.bind(runner);
      // A statement that ran in the middle of another write's savepoint could be rolled back with it.
      const inTurn = trx && !trx.isCompleted() ? () => database.inTurn(trx, passOn) : passOn;
      if (!writes) return Object.assign(runner, { run: inTurn });
      return {
        run: async () => interceptor.run(builder, { ...contextOf(this), ...(own && { trx: own }) }, inTurn),
        stream: (...args) => {
          interceptor.refuse(builder, 'it is run as a stream. Await it.');
          return runner.stream(...args);
        },
      };
    }

    override transaction(
      container: (trx: Transaction) => unknown,
      config?: unknown,
      outer?: unknown,
    ): unknown {
      const start = (trx: Transaction): unknown => container(adopt(trx, contextOf(this)));
      const around = this.transacting
        ? undefined
        : (contexts.resolve(contextOf(this)).trx ?? database.ambient?.trx);
      if (!around) return super.transaction(start, config, outer);
      return database.transaction(around, (unit, trx) => {
        const result = start(trx);
        // With no promise to wait for, the savepoint lasts until the caller commits it.
        return typeof (result as PromiseLike<unknown> | undefined)?.then === 'function'
          ? result
          : unit.scope!.standIn();
      });
    }
  }

  /** A guarded client on a transaction's connection. The transaction itself is left as it is. */
  function guardedView(trx: Transaction, guarded: Client): Client {
    const view = Object.assign(Object.create(GuardedClient.prototype) as Client, clientOf(trx));
    view.config = { ...view.config, [CONTEXT]: contextOf(view) ?? contextOf(guarded) };
    transactions.set(view, trx);
    return view;
  }

  /** Makes a transaction that Writegate opened a guarded one. */
  function adopt(trx: Transaction, ctx: Context | undefined): Transaction {
    const client = Object.setPrototypeOf(clientOf(trx), GuardedClient.prototype) as Client;
    client.config = { ...client.config, [CONTEXT]: ctx };
    const isNew = !transactions.has(client);
    transactions.set(client, trx);
    return isNew ? guardBatchInsert(trx) : trx;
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

  let model: Knex | undefined;

  /** A guarded instance on the pool of `source`, whose listeners hear its queries too. */
  function guardedCopy(source: Client, ctx: Context | undefined, userParams: unknown): Knex {
    const client: Client = Object.assign(
      Object.create(GuardedClient.prototype) as Client,
      source,
      new EventEmitter(),
    );
    const knex = instanceOn((model ??= database.knex.withUserParams({})), client, userParams);
    client.config = Object.assign({}, source.config, { [CONTEXT]: ctx });
    client.emit = (...event) => {
      EventEmitter.prototype.emit.apply(client, event);
      knex.emit(...event);
      return source.emit(...event);
    };
    override(knex, 'withUserParams', (params) => guardedCopy(client, ctx, params));
    return guardBatchInsert(knex);
  }

  core.guarded = adopt;
  return (ctx) => {
    contexts.resolve(ctx);
    return guardedCopy(base, ctx, database.knex.userParams);
  };
}
