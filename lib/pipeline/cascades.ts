// A foreign key's action changes rows that none of our statements names. Those of registered objects are read
// before the statement and again after it, and whatever has happened to them goes into the pipeline as made.
import type { Database } from '../db/database.js';
import type { TableName } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Key, Row } from '../schema/row.js';
import type { Catalog } from '../system/catalog.js';
import {
  followAction,
  readActions,
  setOffBy,
  type Action,
  type ParentChange,
  type RowSet,
} from '../tables/foreign-key-actions.js';
import { lockRows } from '../tables/select.js';
import { physicalTable } from '../tables/table-spec.js';
import type { Table } from '../tables/table.js';
import type { MadeUpdate } from './change.js';
import type { RegisteredObject } from './registered-object.js';

export type Cascade = Action<RegisteredObject>;

/** The rows that a statement may reach, as they were before it, by their object. */
export type Watched = Map<RegisteredObject, Row[]>;

/** What has become of some rows of one table. */
export interface RowsAfter {
  readonly deleted: Row[];
  /** Those that are still there, whether or not they have changed. */
  readonly kept: MadeUpdate[];
}

/** One engine's knowledge of the foreign keys that lead to its objects. A table's are read when they first matter. */
export class Cascades {
  private readonly known: () => Map<string, Cascade[]>;

  constructor(
    private readonly database: Database,
    private readonly catalog: Catalog,
    private readonly objects: ReadonlyMap<string, RegisteredObject>,
  ) {
    this.known = database.untilStale(() => new Map());
  }

  /** The cascades from a table, if they have been read already. */
  knownFrom(table: TableName): Cascade[] | undefined {
    return this.known().get(quoteTable(this.database.dialect, table));
  }

  async from(unit: UnitOfWork, table: TableName): Promise<Cascade[]> {
    const known = this.known();
    const cascades =
      this.knownFrom(table) ?? (await readActions(unit, table, (child) => this.identify(unit, child)));
    known.set(quoteTable(unit.dialect, table), cascades);
    return cascades;
  }

  /** Locks and reads what would be reached if the rows with these keys were deleted, or had some columns changed. */
  async watchKeys(
    unit: UnitOfWork,
    table: Table,
    keys: readonly unknown[],
    cause: ParentChange,
  ): Promise<Watched> {
    const cascades = setOffBy(await this.from(unit, table.name), cause);
    if (cascades.length === 0) return new Map();
    const parents = {
      columns: [table.key.facts.name],
      tuples: keys.map((key) => [table.encode(table.key, key)]),
    };
    return this.watch(unit, cause, new Map(cascades.map((cascade) => [cascade, parents])));
  }

  /** Locks and reads what each cascade would reach from its own parent rows. */
  async watch(unit: UnitOfWork, cause: ParentChange, starts: ReadonlyMap<Cascade, RowSet>): Promise<Watched> {
    const tableOf = ({ compiled }: RegisteredObject): Promise<Table> =>
      this.catalog.table(unit, compiled.object);
    const reached = new Map<RegisteredObject, Set<string>>();
    const onRows = (registered: RegisteredObject, keys: string[]): void => {
      const all = reached.get(registered) ?? new Set<string>();
      for (const key of keys) all.add(key);
      if (all.size > 0) reached.set(registered, all);
    };
    for (const [action, parents] of starts) {
      await followAction(
        unit,
        { action, cause, parents },
        async (child) => (await tableOf(child)).key.sql,
        onRows,
      );
    }

    const watched: Watched = new Map();
    for (const [registered, keys] of reached) {
      const table = await tableOf(registered);
      watched.set(
        registered,
        await lockRows(
          unit,
          table,
          [...keys].map((key) => table.toKey(key) ?? key),
        ),
      );
    }
    return watched;
  }

  private async identify(unit: UnitOfWork, table: TableName): Promise<RegisteredObject | undefined> {
    for (const registered of this.objects.values()) {
      const own = physicalTable(this.database.knex, registered.compiled.object);
      const isNamesake = own.name.toLowerCase() === table.name.toLowerCase();
      if (isNamesake && (await unit.dialect.isSameTable(unit.rows, own, table))) return registered;
    }
    return undefined;
  }
}

/** Reads rows again, to find what a statement has done to them. */
export async function readAgain(unit: UnitOfWork, table: Table, rows: readonly Row[]): Promise<RowsAfter> {
  const { name } = table.key;
  const found = await lockRows(
    unit,
    table,
    rows.map((row) => row[name] as Key),
  );
  const byKey = new Map(found.map((record) => [String(record[name]), record]));
  const outcome: RowsAfter = { deleted: [], kept: [] };
  for (const previous of rows) {
    const record = byKey.get(String(previous[name]));
    if (record) outcome.kept.push({ previous, record });
    else outcome.deleted.push(previous);
  }
  return outcome;
}
