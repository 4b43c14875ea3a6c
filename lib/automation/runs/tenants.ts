// Tenants' tables of one name can share the table of runs, so a worker may take a run whose record is not in the
// table that its own search path finds. The calls for such a run are made under another search path.
import type { SearchPath } from '../../db/context.js';
import type { SearchPathFacts, SearchPaths } from '../../db/dialects/dialect.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { WritegateError } from '../../schema/errors.js';
import type { RunRow } from '../../system/run-row.js';
import { physicalTable } from '../../tables/table-spec.js';

export class Tenants {
  /** What the pool's own search path finds, by table. */
  private readonly known: () => Map<string | undefined, SearchPathFacts>;

  constructor(private readonly core: EngineCore) {
    this.known = core.database.untilStale(() => new Map());
  }

  /** The search path for a run's calls, or undefined if the present one finds its tables. */
  async findSearchPath({ object, tableSchema }: RunRow): Promise<SearchPath | undefined> {
    const { dialect, knex } = this.core.database;
    const { searchPaths } = dialect;
    if (tableSchema === null || !searchPaths) return undefined;
    const registered = this.core.objects.get(object ?? '');
    const name = registered && physicalTable(knex, registered.compiled.object);
    if (name?.schema !== undefined) return undefined;

    const table = name && dialect.quote(name.name);
    const facts = await this.describe(searchPaths, table);
    // A run that has no record belongs to the first schema of the search path under which it was queued.
    const present = table === undefined ? facts.schemas[0] : facts.tableSchema;
    const wanted = tableSchema === '' ? facts.ownSchema : tableSchema;
    if (wanted === present) return undefined;

    await this.assertReachable(searchPaths, wanted, table);
    // The worker's own tenant is taken off the path, or it would stand in for any table that this one lacks.
    const shared = facts.schemas.filter((schema) => schema !== present || schema === facts.ownSchema);
    return { from: facts.setting, to: [...new Set([wanted, ...shared])].join(', ') };
  }

  private async describe(searchPaths: SearchPaths, table: string | undefined): Promise<SearchPathFacts> {
    const { core } = this;
    const read = (): Promise<SearchPathFacts> =>
      core.readOwn((unit) => searchPaths.describe(unit.rows, table));
    // An operator's call may come inside a transaction, or a handler, that has a search path of its own.
    const { trx, searchPath } = core.contexts.resolve();
    if (trx || searchPath || core.database.ambientScope()) return read();
    const known = this.known();
    if (!known.has(table)) known.set(table, await read());
    return known.get(table)!;
  }

  /** A search path passes over what is missing or forbidden, and would find the next schema's table instead. */
  private async assertReachable(
    searchPaths: SearchPaths,
    schema: string,
    table: string | undefined,
  ): Promise<void> {
    if (await this.core.readOwn((unit) => searchPaths.canReach(unit.rows, schema, table))) return;
    const what = table === undefined ? `schema ${schema}` : `table ${schema}.${table}`;
    throw new WritegateError('TABLE_MISSING', `The ${what} does not exist, or this role may not use it.`);
  }
}
