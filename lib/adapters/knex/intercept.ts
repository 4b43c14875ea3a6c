import { DatabaseError } from '../../db/failures.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { RegisteredObject } from '../../pipeline/registered-object.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { guardedDelete } from './delete.js';
import { guardedInsert } from './insert.js';
import { clientOf, type Builder } from './knex-internals.js';
import { cannotJudge, RegisteredTables, type Written } from './tables.js';
import { guardedUpdate } from './update.js';

const WRITES = new Set<string | undefined>(['insert', 'update', 'del', 'truncate', 'upsert']);
/** Errors that an application written for knex already catches by their driver's codes. */
const THE_DRIVERS_OWN = ['UNIQUE_VIOLATION', 'CONSTRAINT_VIOLATION', 'CONFLICT'];

export const isWrite = (builder: Builder): boolean => WRITES.has(builder._method);

/** Decides which builders are writes to registered tables, and sends those through the pipeline. */
export class Interceptor {
  readonly tables: RegisteredTables;
  private readonly resolved = new WeakMap<Written, RegisteredObject | null>();

  constructor(private readonly core: EngineCore) {
    this.tables = new RegisteredTables(
      core.database.knex,
      core.objects.values(),
      core.database.dialect.hasCaseSensitiveNames,
    );
  }

  /** Runs a write builder. `passOn` runs it as knex would, for a table that is not registered. */
  async run(builder: Builder, ctx: WriteContext, passOn: () => Promise<unknown>): Promise<unknown> {
    const written = this.tables.writtenBy(builder);
    const registered = written && (this.resolved.get(written) ?? (await this.resolve(written, ctx)));
    if (!registered) {
      await this.refuseJoinedWrite(builder, ctx);
      return passOn();
    }
    if (isEmpty(builder)) return passOn();
    const method = builder._method;
    if (method === 'truncate') throw cannotJudge(registered.name, 'a truncate shows no rows. Use del().');
    if (method === 'upsert')
      throw cannotJudge(registered.name, 'upsert() replaces rows unseen. Use onConflict().merge().');
    if (builder._connection)
      throw cannotJudge(registered.name, 'it names its own connection. Use transacting().');
    if (method === 'insert' && builder._statements.some(({ grouping }) => grouping === 'with')) {
      throw cannotJudge(
        registered.name,
        'it is an insert with a WITH clause. Use a subquery for each value.',
      );
    }
    try {
      const result = await (method === 'insert'
        ? this.core.write(registered.name, ctx, (write) => guardedInsert(write, builder))
        : this.core.write(registered.name, ctx, (write) =>
            (method === 'del' ? guardedDelete : guardedUpdate)(write, builder, written),
          ));
      return builder.client.postProcessResponse(result, builder.queryContext());
    } catch (error) {
      const isDrivers = error instanceof DatabaseError && THE_DRIVERS_OWN.includes(error.code);
      throw isDrivers && error.cause instanceof Error ? error.cause : error;
    }
  }

  /** Throws if a write to a registered table is about to run where the pipeline cannot see it. */
  refuse(builder: Builder, reason: string): void {
    const registered = isWrite(builder) && this.tables.writtenBy(builder)?.candidates[0]!.registered;
    if (registered) throw cannotJudge(registered.name, reason);
  }

  /** A name in another case or schema may be the same table, or not. Only the database knows. */
  private async resolve(written: Written, ctx: WriteContext): Promise<RegisteredObject | null> {
    let found = written.candidates.find(
      ({ schema, name }) => schema === written.schema && name === written.name,
    );
    for (const candidate of found || this.resolved.has(written) ? [] : written.candidates) {
      if (
        await this.core.database.read(ctx, (unit) => unit.dialect.isSameTable(unit.rows, written, candidate))
      )
        found = candidate;
    }
    this.resolved.set(written, found?.registered ?? null);
    return found?.registered ?? null;
  }

  /** A MySQL update may set the columns of the tables that it joins. */
  private async refuseJoinedWrite(builder: Builder, ctx: WriteContext): Promise<void> {
    if (!this.core.database.dialect.supportsMultiTableUpdate || builder._method !== 'update') return;
    const compiler = clientOf(this.core.database.knex).queryCompiler(builder);
    for (const registered of this.tables.mentionedIn(compiler.join())) {
      const own = compiler.tableName.replaceAll('`', '').split(/[. ]/).at(-1);
      const table = await this.core.read(registered.name, ctx, async (write) => write.table);
      const key = Object.keys({ ...builder._single.update, ...builder._single.counter }).find((name) => {
        const [column, owner] = name.split('.').reverse();
        return owner !== own && table.columnFor(column!);
      });
      if (key)
        throw cannotJudge(registered.name, `it may set ${key} through a join. Update that table itself.`);
    }
  }
}

/** A write with no values is left to knex, which has its own answer to it. */
function isEmpty({ _method: method, _single: { insert, update = {}, counter } }: Builder): boolean {
  if (method === 'insert') return insert === undefined || (Array.isArray(insert) && insert.length === 0);
  return method === 'update' && !counter && Object.values(update).every((value) => value === undefined);
}
