import { NO_CONTEXT } from '../../../db/context.js';
import { quoteTable } from '../../../db/dialects/quoting.js';
import type { Connection } from '../../../db/drivers/driver.js';
import { UnitOfWork } from '../../../db/unit-of-work.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import type { RegisteredObject } from '../../../pipeline/registered-object.js';
import type { Stage } from '../../../pipeline/stage.js';
import type { Captured } from '../../../records/captured.js';
import { WritegateError } from '../../../schema/errors.js';
import { cannotCapture } from '../../../system/capture.js';
import { physicalTable } from '../../../tables/table-spec.js';
import type { Table } from '../../../tables/table.js';
import { ChangedRows, type Changes, type Source } from './changed-rows.js';
import { CREATE_COUNTERS } from './counters.js';
import { isSameFile, listFiles } from './files.js';
import { fillsGuessedColumn } from './guessed-times.js';
import { buildMark, removeMarks } from './marks.js';
import {
  cacheStatements,
  interceptRuns,
  isBusy,
  isSqlError,
  type NativeDatabase,
  type NativeStatement,
} from './native.js';
import { Replacements } from './replacements.js';
import { mayReplace } from './statements.js';
import { ADD_VALUES, buildTrigger, EVENTS, LIST_TRIGGERS, listTerms, START_ROW } from './trigger-sql.js';

const SKIPS_OTHERS = /\bafter\b[^]*\braise\s*\(\s*ignore\b/i;

/** What some work gave, and the rows that it changed. */
export interface Watched<T> {
  readonly result: T;
  readonly captured: Captured[];
}

/** A trigger either reports rows, each with this many values, or refuses them. */
type Trigger = Reporter | { readonly refusal: Error };

interface Reporter extends Source {
  readonly width: number;
  readonly leavesMark: boolean;
}

export function cannotJudge(because: string): WritegateError {
  return new WritegateError(
    'UNSUPPORTED_WRITE',
    `A write to a registered table cannot be judged, since ${because}`,
  );
}

/** By the connection as the engine has it. A connection can have only one set, since their functions have fixed names. */
export const triggersByConnection = new WeakMap<Connection, Triggers>();

/** The capture triggers of one connection. A write that they meet is reported, or is Writegate's own, or fails. */
export class Triggers {
  /** The same connection for the engine, whose writes have been judged already. */
  readonly connection: NativeDatabase;
  /** Set while the engine's own write runs. */
  private isPassing = false;
  readonly statement: (sql: string) => NativeStatement;
  private triggers: Trigger[] = [];
  /** The statements that read the version of each schema which the triggers depend on. */
  private versions: NativeStatement[] = [];
  /** What those gave when the triggers were made. Undefined if they must be made again. */
  private stamp: string | undefined;
  /** The part of that which is not TEMP's. Once it changes, so may what the engine knows of the tables. */
  private ofFiles: string | undefined;
  /** Whether the last statement's rows have shown how some times are stored. */
  private hasLearntTimes = false;
  private replacements!: Replacements;
  private rows: ChangedRows | undefined;
  private reporting!: Reporter;
  private hasMarks = false;
  private values: unknown[] = [];

  constructor(
    private readonly core: EngineCore,
    private readonly db: NativeDatabase,
  ) {
    this.statement = cacheStatements(db);
    const pass = <T>(run: () => T): T => this.retryIfStale(() => this.pass(run));
    this.connection = Object.assign(Object.create(db) as NativeDatabase, {
      prepare: (sql: string): NativeStatement => {
        const statement = this.prepare(sql).safeIntegers(false);
        return statement.readonly ? statement : interceptRuns(statement, pass);
      },
    });
    const options = { varargs: true, safeIntegers: false };
    db.function(START_ROW, options, (number: number) => this.startRow(number));
    db.function(ADD_VALUES, options, (...values: unknown[]) => this.addValues(values));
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

  prepare(sql: string): NativeStatement {
    return this.retryIfStale(() => this.db.prepare(sql));
  }

  /** No write to a table can be compiled while one of its triggers names a column that another connection has dropped. */
  private retryIfStale<T>(compile: () => T): T {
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
          cannotJudge(`its file is attached a second time, as ${alias}.`),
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
    this.triggers = [];
  }

  /**
   * Runs a statement, and gives the rows that it changed. That is undefined if the triggers turn out to be stale, and
   * then it must be rolled back. They are checked afterwards, since a transaction that has read cannot wait for the write lock.
   */
  watch<T>(sql: string, run: () => T): Watched<T> | undefined {
    this.hasLearntTimes = false;
    if (this.stamp === undefined) return undefined;
    const replaces = mayReplace(sql);
    const rows = new ChangedRows();
    const { inTransaction } = this.db;
    const conceal = this.replacements.reveal(replaces);
    let result: T;
    try {
      this.rows = rows;
      result = run();
    } catch (error) {
      // After OR ROLLBACK, the statement has no transaction to be run again in.
      if (this.db.inTransaction === inTransaction && !isBusy(error) && this.areStale) return undefined;
      throw error;
    } finally {
      this.rows = undefined;
      conceal?.();
    }
    if (this.areStale) return undefined;
    const captured = this.finish(rows, replaces);
    for (const changes of captured) this.learnTimes(changes);
    return { result, captured };
  }

  /** The same for steps of the pipeline's own, inside a write that has been watched. */
  *watchSteps<T>(steps: Stage<T>): Stage<Watched<T>> {
    const rows = (this.rows = new ChangedRows());
    try {
      const result = yield* steps;
      return { result, captured: this.finish(rows, false) };
    } finally {
      this.rows = undefined;
    }
  }

  /** The last statement has been taken back, so its rows say nothing of the table. */
  noteUndone(): void {
    if (!this.hasLearntTimes) return;
    this.hasLearntTimes = false;
    this.stamp = undefined;
    this.core.database.forget();
  }

  private finish(rows: ChangedRows, statementMayReplace: boolean): Changes[] {
    if (this.hasMarks) removeMarks(this.statement);
    this.hasMarks = false;
    const captured = rows.finish();
    this.replacements.assertNoneHidden(statementMayReplace, captured);
    return captured;
  }

  /** Reads a table again if it has been given its first times, before they are decoded or any is stamped beside them. */
  private learnTimes(changes: Changes): void {
    const { registered, source } = changes;
    const known = this.core.catalog.knownTable(registered.compiled.object);
    if (!fillsGuessedColumn(changes, source.table) && !fillsGuessedColumn(changes, known)) return;
    this.hasLearntTimes = true;
    this.core.database.forget();
    const table = this.openTable(registered);
    if (table instanceof Error) throw table;
    for (const trigger of this.triggers)
      if ('table' in trigger && trigger.registered === registered) trigger.table = table;
  }

  private pass<T>(run: () => T): T {
    const { isPassing } = this;
    this.isPassing = true;
    try {
      return run();
    } finally {
      this.isPassing = isPassing;
    }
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
    if (this.findKind('temp', table)) return cannotJudge(`a TEMP table or view is called ${table} too.`);
    // Our triggers fire before those of the table's own file, but in no set order among the TEMP ones.
    const select =
      "select name, sql from temp.sqlite_master where type = 'trigger' and tbl_name = ? collate nocase";
    const rival = (this.statement(select).all(table) as [string, string][]).find(([, sql]) =>
      SKIPS_OTHERS.test(sql),
    );
    return rival && cannotJudge(`the TEMP trigger ${rival[0]} could hide it, by RAISE(IGNORE).`);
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
      this.db.exec(buildTrigger(this.triggers.length, on, event, terms, mark));
      this.triggers.push(
        isRefused ? { refusal: table } : { registered, event, table, width: terms.length, leavesMark },
      );
    }
  }

  private startRow(number: number): number {
    if (!this.rows) {
      if (this.isPassing) return 0;
      throw cannotJudge(
        'it comes from a DROP TABLE, or from a statement that was prepared before guardSqlite was called.',
      );
    }
    const trigger = this.triggers[number];
    // A rollback may have brought back older triggers. They are found to be stale, and the statement is run again.
    if (!trigger) return 0;
    if ('refusal' in trigger) throw trigger.refusal;
    this.reporting = trigger;
    this.hasMarks ||= trigger.leavesMark;
    this.values = [];
    return 1;
  }

  private addValues(values: unknown[]): null {
    this.values = this.values.length === 0 ? values : [...this.values, ...values];
    if (this.values.length === this.reporting.width) this.rows!.add(this.reporting, this.values);
    return null;
  }
}
