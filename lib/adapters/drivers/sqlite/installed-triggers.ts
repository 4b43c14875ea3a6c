import { NO_CONTEXT } from '../../../db/context.js';
import { quoteTable } from '../../../db/dialects/quoting.js';
import { UnitOfWork } from '../../../db/unit-of-work.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import type { RegisteredObject } from '../../../pipeline/registered-object.js';
import { WritegateError } from '../../../schema/errors.js';
import { cannotCapture } from '../../../system/capture.js';
import { physicalTable } from '../../../tables/table-spec.js';
import type { Table } from '../../../tables/table.js';
import { unjudgeable } from '../unjudgeable.js';
import type { Source } from './changed-rows.js';
import { CREATE_COUNTERS } from './counters.js';
import { isSameFile, listFiles } from './files.js';
import { buildMark } from './marks.js';
import { isSqlError, type NativeDatabase, type NativeStatement } from './native.js';
import { Replacements } from './replacements.js';
import { buildTrigger, EVENTS, LIST_TRIGGERS, listTerms } from './trigger-sql.js';

const SKIPS_OTHERS = /\bafter\b[^]*\braise\s*\(\s*ignore\b/i;

/** A trigger either reports rows, each with this many values, or refuses them. */
type Trigger = Reporter | { readonly refusal: Error };

export interface Reporter extends Source {
  readonly width: number;
  readonly leavesMark: boolean;
}

/** Makes one connection's TEMP triggers, and makes them again whenever a schema has changed. */
export class InstalledTriggers {
  /** By the numbers that they give when they fire. */
  list: Trigger[] = [];
  replacements!: Replacements;
  /** The statements that read the version of each schema which the triggers depend on. */
  private versions: NativeStatement[] = [];
  /** What those gave when the triggers were made. Undefined if they must be made again. */
  private stamp: string | undefined;
  /** The part of that which is not TEMP's. Once it changes, so may what the engine knows of the tables. */
  private ofFiles: string | undefined;

  /** `connection` is `db` as the engine has it. */
  constructor(
    private readonly core: EngineCore,
    private readonly db: NativeDatabase,
    private readonly connection: NativeDatabase,
    private readonly statement: (sql: string) => NativeStatement,
  ) {}

  get areInPlace(): boolean {
    return this.stamp !== undefined;
  }

  /** Whether a schema has changed since the triggers were made. A rollback that takes them away changes TEMP's. */
  get areStale(): boolean {
    return this.stamp === undefined || this.stamp !== this.readStamp();
  }

  /** The part of `areStale` that reads no file, and so takes no lock. */
  get mayBeGone(): boolean {
    return !this.stamp?.startsWith(`${String((this.versions[0]!.get() as unknown[])[0])},`);
  }

  refresh(): void {
    if (this.areStale) this.install();
  }

  /** No write to a table can be compiled while one of its triggers names a column that another connection has dropped. */
  retryIfStale<T>(compile: () => T): T {
    try {
      return compile();
    } catch (error) {
      if (!isSqlError(error) || this.stamp === undefined || !this.areStale) throw error;
    }
    this.install();
    return compile();
  }

  private install(): void {
    this.remove();
    this.db.exec(CREATE_COUNTERS);
    const files = listFiles(this.db);
    const schemas = new Set(['temp', 'main']);
    const homes = [...this.core.objects.values()].map((registered) => {
      const { name, schema = 'main' } = physicalTable(this.core.database.knex, registered.compiled.object);
      if (files.has(schema.toLowerCase())) schemas.add(schema.toLowerCase());
      return { registered, name, schema: schema.toLowerCase() };
    });
    const { dialect } = this.core.database;
    this.versions = [...schemas].map((schema) =>
      this.statement(`pragma ${dialect.quote(schema)}.schema_version`),
    );
    // This is read first, so that another connection's change in the meantime leaves the triggers stale.
    const ofFiles = this.readVersions().slice(1).join();
    if (ofFiles !== this.ofFiles) this.core.database.forget();
    this.ofFiles = ofFiles;

    for (const { registered, name, schema } of homes) {
      const kind = files.has(schema) ? this.findKind(schema, name) : undefined;
      if (kind === undefined) continue;
      if (kind === 'view') throw cannotCapture(registered.compiled.object, 'is a view', 'its table');
      this.addTriggers(schema, name, registered, this.findRival(name) ?? this.openTable(registered));
      for (const [alias, file] of files) {
        if (alias === schema || !isSameFile(file, files.get(schema)!)) continue;
        this.addTriggers(
          alias,
          name,
          registered,
          unjudgeable(`its file is attached a second time, as ${alias}.`),
        );
      }
    }
    const tables = new Map(homes.map(({ registered, name }) => [registered.name, name.toLowerCase()]));
    this.replacements = new Replacements(
      this.db,
      dialect,
      [...schemas].map((schema) => dialect.quote(schema)),
      tables,
    );
    this.stamp = [this.readVersions()[0], ofFiles].join();
  }

  remove(): void {
    this.stamp = undefined;
    for (const [name] of this.statement(LIST_TRIGGERS).all() as [string][])
      this.db.exec(`drop trigger if exists temp.${this.core.database.dialect.quote(name)}`);
    this.list = [];
  }

  private readVersions(): unknown[] {
    return this.versions.map((statement) => (statement.get() as unknown[])[0]);
  }

  private readStamp(): string {
    return this.readVersions().join();
  }

  private findKind(schema: string, table: string): unknown {
    const sql = `select type from ${this.core.database.dialect.quote(schema)}.sqlite_master
      where type in ('table', 'view') and name = ? collate nocase`;
    return (this.statement(sql).get(table) as unknown[] | undefined)?.[0];
  }

  /** Why something of the user's in TEMP keeps a table from being judged, if it does. */
  private findRival(table: string): Error | undefined {
    if (this.findKind('temp', table)) return unjudgeable(`a TEMP table or view is called ${table} too.`);
    // Our triggers fire before those of the table's own file, but in no set order among the TEMP ones.
    const select =
      "select name, sql from temp.sqlite_master where type = 'trigger' and tbl_name = ? collate nocase";
    const rival = (this.statement(select).all(table) as [string, string][]).find(([, sql]) =>
      SKIPS_OTHERS.test(sql),
    );
    return rival && unjudgeable(`the TEMP trigger ${rival[0]} could hide it, by RAISE(IGNORE).`);
  }

  /** A table that does not fit its object gives an error, which is kept for the writes to that table alone. */
  private openTable({ compiled }: RegisteredObject): Table | Error {
    const { core } = this;
    const unit = new UnitOfWork(core.database, this.connection, NO_CONTEXT, 'autocommit');
    try {
      return core.runSync(unit, core.catalog.table(unit, compiled.object));
    } catch (error) {
      if (error instanceof WritegateError && !/^(CONFLICT|DATABASE_)/.test(error.code)) return error;
      throw error;
    }
  }

  private addTriggers(
    schema: string,
    name: string,
    registered: RegisteredObject,
    table: Table | Error,
  ): void {
    const { catalog, database } = this.core;
    const on = quoteTable(database.dialect, { schema, name });
    const isRefused = table instanceof Error;
    for (const event of EVENTS) {
      const leavesMark = !isRefused && event !== 'delete' && catalog.hasTriggers(table);
      const mark = leavesMark ? buildMark(database.dialect, registered.name) : '';
      const terms = isRefused ? [] : listTerms(table, event);
      this.db.exec(buildTrigger(this.list.length, on, event, terms, mark));
      this.list.push(
        isRefused ? { refusal: table } : { registered, event, table, width: terms.length, leavesMark },
      );
    }
  }
}
