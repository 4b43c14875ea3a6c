import type { Connection } from '../../../db/drivers/driver.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import type { Stage } from '../../../pipeline/stage.js';
import type { Sent } from '../session.js';
import { unjudgeable } from '../unjudgeable.js';
import { ChangedRows } from './changed-rows.js';
import { InstalledTriggers, type Reporter } from './installed-triggers.js';
import { removeMarks } from './marks.js';
import {
  cacheStatements,
  interceptRuns,
  isBusy,
  type NativeDatabase,
  type NativeStatement,
} from './native.js';
import { mayReplace } from './statements.js';
import { ADD_VALUES, START_ROW } from './trigger-sql.js';

/** By the connection as the engine has it. A connection can have only one set, since their functions have fixed names. */
export const triggersByConnection = new WeakMap<Connection, Triggers>();

/** The capture triggers of one connection. A write that they meet is reported, or is Writegate's own, or fails. */
export class Triggers {
  /** The same connection for the engine, whose writes have been judged already. */
  readonly connection: NativeDatabase;
  readonly installed: InstalledTriggers;
  /** Set while the engine's own write runs. */
  private isPassing = false;
  readonly statement: (sql: string) => NativeStatement;
  private rows: ChangedRows | undefined;
  private reporting!: Reporter;
  private hasMarks = false;
  private values: unknown[] = [];

  constructor(
    core: EngineCore,
    private readonly db: NativeDatabase,
  ) {
    this.statement = cacheStatements(db);
    const pass = <T>(run: () => T): T => this.installed.retryIfStale(() => this.pass(run));
    this.connection = Object.assign(Object.create(db) as NativeDatabase, {
      prepare: (sql: string): NativeStatement => {
        const statement = this.prepare(sql).safeIntegers(false);
        return statement.readonly ? statement : interceptRuns(statement, pass);
      },
    });
    this.installed = new InstalledTriggers(core, db, this.connection, this.statement);
    const options = { varargs: true, safeIntegers: false };
    db.function(START_ROW, options, (number: number) => this.startRow(number));
    db.function(ADD_VALUES, options, (...values: unknown[]) => this.addValues(values));
  }

  prepare(sql: string): NativeStatement {
    return this.installed.retryIfStale(() => this.db.prepare(sql));
  }

  /**
   * Runs a statement, and gives the rows that it changed. That is undefined if the triggers turn out to be stale, and
   * then it must be rolled back. They are checked afterwards, since a transaction that has read cannot wait for the write lock.
   */
  watch<T>(sql: string, run: () => T): Sent<T> | undefined {
    if (!this.installed.areInPlace) return undefined;
    const replaces = mayReplace(sql);
    const rows = new ChangedRows();
    const { inTransaction } = this.db;
    const conceal = this.installed.replacements.reveal(replaces);
    let result: T;
    try {
      this.rows = rows;
      result = run();
    } catch (error) {
      // After OR ROLLBACK, the statement has no transaction to be run again in.
      if (this.db.inTransaction === inTransaction && !isBusy(error) && this.installed.areStale)
        return undefined;
      throw error;
    } finally {
      this.rows = undefined;
      conceal?.();
    }
    if (this.installed.areStale) return undefined;
    return { result, reports: this.finish(rows, replaces) };
  }

  /** The same for steps of the pipeline's own, inside a write that has been watched. */
  *watchSteps<T>(steps: Stage<T>): Stage<Sent<T>> {
    const rows = (this.rows = new ChangedRows());
    try {
      const result = yield* steps;
      return { result, reports: this.finish(rows, false) };
    } finally {
      this.rows = undefined;
    }
  }

  private finish(rows: ChangedRows, statementMayReplace: boolean): ChangedRows {
    if (this.hasMarks) removeMarks(this.statement);
    this.hasMarks = false;
    this.installed.replacements.assertNoneHidden(statementMayReplace, rows.finish());
    return rows;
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

  private startRow(number: number): number {
    if (!this.rows) {
      if (this.isPassing) return 0;
      throw unjudgeable(
        'it comes from a DROP TABLE, or from a statement that was prepared before guardSqlite was called.',
      );
    }
    const trigger = this.installed.list[number];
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
