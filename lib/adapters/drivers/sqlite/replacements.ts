// REPLACE fires no trigger for the rows that it deletes, unless `recursive_triggers` is on. That setting also changes
// what the user's own triggers do, so it is switched on only where they have none.
import { isOwnTrigger } from '../../../db/dialects/facts.js';
import { findWrittenTables, type Naming } from '../../../db/dialects/table-names.js';
import type { Captured } from '../../../records/captured.js';
import { WritegateError } from '../../../schema/errors.js';
import { findReachable } from '../../../schema/graphs.js';
import { addTo } from '../../../schema/groups.js';
import type { NativeDatabase } from './native.js';
import { mayReplace } from './statements.js';

/** What one connection's schemas hold that bears on REPLACE. */
export class Replacements {
  /** The tables that a statement can replace rows of without saying so, in lower case. */
  private readonly tables: ReadonlySet<string>;
  private hasUserTriggers = false;

  constructor(
    private readonly db: NativeDatabase,
    naming: Naming,
    /** The schemas, as SQL names them. */
    schemas: readonly string[],
    /** The table of each object, in lower case. */
    private readonly tablesByObject: ReadonlyMap<string, string>,
  ) {
    const registered = new Set(tablesByObject.values());
    const replacing: string[] = [];
    const replacedByTriggers: string[] = [];
    /** For each table, those that its triggers write. */
    const written = new Map<string, string[]>();
    for (const schema of schemas) {
      const select = `select type, name, lower(tbl_name), sql from ${schema}.sqlite_master where type in ('table', 'trigger')`;
      for (const [type, name, table, sql] of db.prepare(select).raw().all() as [
        string,
        string,
        string,
        string,
      ][]) {
        if (type === 'table') {
          if (registered.has(table) && mayReplace(sql)) replacing.push(table);
        } else if (!isOwnTrigger(name) && !name.startsWith('writegate_capture_on_')) {
          this.hasUserTriggers = true;
          const targets = findWrittenTables(naming, sql).map((target) => target.name.toLowerCase());
          for (const target of targets) addTo(written, table, target);
          // A trigger's REPLACE also holds for the statements of the triggers that it sets off.
          if (mayReplace(sql)) replacedByTriggers.push(...targets);
        }
      }
    }
    this.tables = new Set([
      ...replacing,
      ...findReachable(replacedByTriggers, (table) => written.get(table) ?? []),
    ]);
  }

  /** Call this before a statement. It gives the function to call after it. */
  reveal(statementMayReplace: boolean): (() => void) | undefined {
    if (this.hasUserTriggers || (!statementMayReplace && this.tables.size === 0) || this.isRecursive)
      return undefined;
    this.db.exec('pragma recursive_triggers = on');
    return () => void this.db.exec('pragma recursive_triggers = off');
  }

  /** Throws if a statement may have deleted rows that it has not reported. */
  assertNoneHidden(statementMayReplace: boolean, captured: readonly Captured[]): void {
    if (!this.hasUserTriggers) return;
    const doubtful = captured.find(
      ({ event, registered }) =>
        event !== 'delete' &&
        (statementMayReplace || this.tables.has(this.tablesByObject.get(registered.name)!)),
    );
    if (!doubtful || this.isRecursive) return;
    const object = doubtful.registered.name;
    const message = `A write to ${object} cannot be judged, since REPLACE may have deleted rows unseen. Use ON CONFLICT DO UPDATE or, if your triggers allow it, \`pragma recursive_triggers = on\`.`;
    throw new WritegateError('UNSUPPORTED_WRITE', message, { object });
  }

  private get isRecursive(): boolean {
    return this.db.prepare('pragma recursive_triggers').safeIntegers(false).pluck().get() === 1;
  }
}
