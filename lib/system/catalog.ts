import type { Database } from '../db/database.js';
import { DatabaseError } from '../db/failures.js';
import type { Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { CheckedObject } from '../schema/object.js';
import { isAltered } from '../tables/alterations.js';
import { cannotJudge, explainMissingRollback } from '../tables/cannot-judge.js';
import { openTable } from '../tables/open-table.js';
import { previewTable } from '../tables/preview-table.js';
import type { Table } from '../tables/table.js';
import { Claims, findOverlap } from '../tables/write-routes.js';
import { assertFormat, readVersions } from './format.js';
import { findsTriggers } from './triggers.js';

interface Known {
  readonly tables: Map<CheckedObject, Table>;
  hasOwnTables: boolean;
}

/** What is known of a database's tables. Each is read when it is first used, and again once it may have changed. */
export class Catalog {
  readonly claims: Claims;
  private readonly known: () => Known;
  /** The units of work that have read each table, or have made sure that it is unchanged. */
  private readonly readers = new WeakMap<Table, WeakSet<UnitOfWork>>();
  private readonly withTriggers = new WeakSet<Table>();
  /** Each object, field and state that newer triggers than this process's definitions have been seen to retire. */
  private readonly retiredSince = new Set<string>();
  /** For a table whose writes would change another object's rows, why they are refused. */
  private readonly overlaps = new WeakMap<Table, string>();

  constructor(
    protected readonly database: Database,
    objects: readonly CheckedObject[],
  ) {
    this.claims = new Claims(database.knex, objects);
    this.known = database.untilStale(() => ({ tables: new Map(), hasOwnTables: false }));
  }

  /** An object's table, if it has been read already. Writes ask this first, which spares them some steps. */
  knownTable(object: CheckedObject): Table | undefined {
    return this.known().tables.get(object);
  }

  *table(unit: UnitOfWork, object: CheckedObject): Steps<Table> {
    const { tables } = this.known();
    let table = tables.get(object);
    if (!table) {
      table = yield* this.open(unit, object);
      tables.set(object, table);
      this.readers.set(table, new WeakSet([unit]));
    }
    return table;
  }

  /** Throws if a refused write could not be taken back, or if a write would change another object's rows unseen. */
  assertWritable(table: Table): void {
    const obstacle = explainMissingRollback(table.facts) ?? this.overlaps.get(table);
    if (obstacle) throw cannotJudge(table.object.name, obstacle);
  }

  /** Whether this unit read the table itself, so that reading it again would show nothing new. */
  isFresh(table: Table, unit: UnitOfWork): boolean {
    return this.readers.get(table)?.has(unit) === true;
  }

  /**
   * A call that meets an altered table starts again, which it cannot do once the user's code has run in it.
   * So before that code runs, this finds out, and has the call start again while it still can.
   */
  *assertUnaltered(unit: UnitOfWork, table: Table): Steps<void> {
    if (!unit.canRunAgain || this.isFresh(table, unit)) return;
    if (yield* isAltered(table)) {
      const message = `The table of ${table.object.name} is being altered. Try again.`;
      throw new DatabaseError({ code: 'CONFLICT', stale: true }, message);
    }
    this.readers.get(table)?.add(unit);
  }

  /** Whether the table had Writegate's triggers when it was read. */
  hasTriggers(table: Table): boolean {
    return this.withTriggers.has(table);
  }

  noteRetired({ object }: Table, field: string, state: string): void {
    this.retiredSince.add(`${object.name} ${field} ${state}`);
  }

  isRetiredSince({ object }: Table, field: string, state: string): boolean {
    return this.retiredSince.size > 0 && this.retiredSince.has(`${object.name} ${field} ${state}`);
  }

  /** Throws unless Writegate's own tables are there, in a format that this release can use. */
  *checkFormat(unit: UnitOfWork): Steps<void> {
    const known = this.known();
    if (!known.hasOwnTables) yield* assertFormat(unit);
    known.hasOwnTables = true;
  }

  protected *open(unit: UnitOfWork, object: CheckedObject): Steps<Table> {
    const table = yield* openTable(this.database, object, this.claims);
    yield* this.checkFormat(unit);
    if (yield* findsTriggers(table)) this.withTriggers.add(table);
    const overlap = yield* findOverlap(this.claims, table);
    if (overlap) this.overlaps.set(table, overlap);
    return table;
  }
}

/** Shows each table as `sync` would leave it, whether or not Writegate's own are there. It is only for reading. */
export class PreviewCatalog extends Catalog {
  protected override *open(unit: UnitOfWork, object: CheckedObject): Steps<Table> {
    // This refuses a format that is too new.
    yield* readVersions(unit);
    return yield* previewTable(this.database, object, this.claims);
  }
}
