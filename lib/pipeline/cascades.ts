// A foreign key's action changes rows that none of our statements names. Those of registered objects are read
// before the statement and again after it, and whatever has happened to them goes into the pipeline as made.
import type { Database } from '../db/database.js';
import type { TableFacts, TableName } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Key, Row } from '../schema/row.js';
import type { Catalog } from '../system/catalog.js';
import { cannotJudge } from '../tables/cannot-judge.js';
import {
  followAction,
  readActions,
  setOffBy,
  type Action,
  type ParentChange,
  type RowSet,
} from '../tables/foreign-key-actions.js';
import { excludeNewReferrers } from '../tables/key-locks.js';
import { lockRows } from '../tables/select.js';
import { physicalColumn } from '../tables/table-spec.js';
import { findColumn, type Table } from '../tables/table.js';
import { RouteSearch, showTable } from '../tables/write-routes.js';
import type { MadeUpdate } from './change.js';
import type { RegisteredObject } from './registered-object.js';

/** A table that a foreign key leads to, and that is an object's own or may be another tenant's copy of it. */
interface Reached {
  readonly registered: RegisteredObject;
  readonly keyColumn: string;
  /** Set for a table of the object's name in another schema. */
  readonly namesake?: TableName;
}

export type Cascade = Action<Reached>;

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

  /** Those of a view are the cascades of the tables that it writes, which they name as their `parent`. */
  *from(unit: UnitOfWork, table: TableName): Steps<Cascade[]> {
    const known = this.known();
    const key = quoteTable(unit.dialect, table);
    if (known.has(key)) return known.get(key)!;
    const cascades: Cascade[] = [];
    const below = yield* new RouteSearch(this.catalog.claims, unit.dialect).passesOnTo(table);
    for (const parent of [table, ...below]) {
      cascades.push(
        ...(yield* readActions(unit.dialect, parent, (child, facts) => this.identify(unit, child, facts))),
      );
    }
    known.set(key, cascades);
    return cascades;
  }

  /** Locks and reads what would be reached if the rows with these keys were deleted, or had some columns changed. */
  *watchKeys(unit: UnitOfWork, table: Table, keys: readonly Key[], cause: ParentChange): Steps<Watched> {
    const cascades = setOffBy(yield* this.from(unit, table.name), cause);
    if (cascades.length === 0) return new Map();
    yield* excludeNewReferrers(table, keys);
    const parents = {
      columns: [table.key.facts.name],
      tuples: keys.map((key) => [table.encode(table.key, key)]),
    };
    return yield* this.watch(unit, cause, new Map(cascades.map((cascade) => [cascade, parents])));
  }

  /** Locks and reads what each cascade would reach from its own parent rows. */
  *watch(unit: UnitOfWork, cause: ParentChange, starts: ReadonlyMap<Cascade, RowSet>): Steps<Watched> {
    const reached = new Map<RegisteredObject, Set<string>>();
    const onRows = ({ registered, namesake }: Reached, keys: string[]): void => {
      if (namesake && keys.length > 0) {
        const reason = `a foreign key carries it into ${showTable(namesake)}, which may be another copy of its table. Choose that tenant by the search path, or say which table the object means with table: 'schema.name'.`;
        throw cannotJudge(registered.name, reason);
      }
      const all = reached.get(registered) ?? new Set<string>();
      for (const key of keys) all.add(key);
      if (all.size > 0) reached.set(registered, all);
    };
    for (const [action, parents] of starts) {
      yield* followAction(unit, { action, cause, parents }, ({ keyColumn }) => keyColumn, onRows);
    }

    const watched: Watched = new Map();
    for (const [registered, keys] of reached) {
      const table = yield* this.catalog.table(unit, registered.compiled.object);
      watched.set(
        registered,
        yield* lockRows(
          table,
          [...keys].map((key) => table.toKey(key) ?? key),
        ),
      );
    }
    return watched;
  }

  private *identify(
    { dialect }: UnitOfWork,
    table: TableName,
    facts: TableFacts,
  ): Steps<Reached | undefined> {
    let copy: Reached | undefined;
    for (const claim of this.catalog.claims.named(table.name)) {
      const registered = this.objects.get(claim.object.name)!;
      const keyColumn = findColumn(
        dialect,
        facts,
        physicalColumn(this.database.knex, claim.object, registered.compiled.key),
      )?.name;
      if (keyColumn === undefined) continue;
      if (yield* dialect.isSameTable(claim, table)) return { registered, keyColumn };
      if (claim.schema === undefined) copy ??= { registered, keyColumn, namesake: table };
    }
    return copy;
  }
}

/** Reads rows again, to find what a statement has done to them. */
export function* readAgain(table: Table, rows: readonly Row[]): Steps<RowsAfter> {
  const { name } = table.key;
  const found = yield* lockRows(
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
