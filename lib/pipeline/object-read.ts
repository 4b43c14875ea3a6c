import type { Contexts } from '../db/context.js';
import type { Database } from '../db/database.js';
import type { Transaction } from '../db/drivers/knex-transactions.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { CompiledObject } from '../rules/compile.js';
import type { Row } from '../schema/row.js';
import type { Catalog } from '../system/catalog.js';
import type { Table } from '../tables/table.js';
import type { Cascades } from './cascades.js';
import type { Intent, RowDraft } from './change.js';
import type { ShortPath } from './choose-way.js';
import { completeIntents, completeRows } from './complete.js';
import { assertOwnTargets } from './foreign-rows.js';
import { Foresight } from './foresee.js';
import { HeldRecords } from './held-records.js';
import { concludeVerdicts, judgeDrafts } from './judge.js';
import { loadRelated } from './load-related.js';
import type { LookupOptions } from './lookups.js';
import type { ObjectCall } from './object-call.js';
import { OtherRecords } from './other-records.js';
import { isWaiting, judgeAwaited } from './postponed.js';
import { prepare } from './prepare.js';
import type { RegisteredObject } from './registered-object.js';
import type { RowScope, RowScopes } from './row-scope.js';
import type { Stage } from './stage.js';
import { runValidators } from './validators.js';
import { checkUnique } from './unique.js';
import type { WriteContext } from './write-context.js';

/** What a call uses of its engine. */
export interface EngineParts {
  readonly objects: ReadonlyMap<string, RegisteredObject>;
  readonly database: Database;
  readonly contexts: Contexts;
  readonly catalog: Catalog;
  readonly cascades: Cascades;
  readonly shortPaths: ReadonlySet<ShortPath>;
  readonly scopes: RowScopes | undefined;
  now(): Date;
  registered(name: string): RegisteredObject;
  run<T>(unit: UnitOfWork, stage: Stage<T>): T | Promise<T>;
  runCallbacks<T>(unit: UnitOfWork, work: (trx: Transaction) => Promise<T>): Promise<T>;
}

export interface JudgeOptions extends LookupOptions {
  /** Other records that have been locked for these rows already. */
  readonly held?: HeldRecords;
}

/** One call to one object, on a unit of work. It runs the stages that lead to a verdict, and writes nothing. */
export class ObjectRead implements ObjectCall {
  readonly compiled: CompiledObject;
  readonly hookContext: ObjectCall['hookContext'];

  constructor(
    readonly core: EngineParts,
    readonly unit: UnitOfWork,
    readonly registered: RegisteredObject,
    readonly table: Table,
    readonly ctx: WriteContext,
  ) {
    const { actor, skipStateMachine, preserveAudit, trusted, firing, now = core.now() } = ctx;
    const isUndo = ctx.source === 'undo';
    this.compiled = registered.compiled;
    this.hookContext = { actor, skipStateMachine, preserveAudit, trusted, firing, isUndo, now };
  }

  get isWrite(): boolean {
    return false;
  }

  findObject(name: string): RegisteredObject {
    return this.core.registered(name);
  }

  get isTableFresh(): boolean {
    return this.core.catalog.isFresh(this.table, this.unit);
  }

  get hasScopes(): boolean {
    return this.core.scopes !== undefined;
  }

  get scope(): RowScope | undefined {
    return this.scopeOf(this.registered, this.table);
  }

  scopeOf({ compiled }: RegisteredObject, table: Table): RowScope | undefined {
    return this.core.scopes?.resolve(this.unit, this.ctx.scopedAs ?? this.unit.ctx.actor, compiled, table);
  }

  /** Gives each row's verdict. A draft that has problems is refused. */
  *judge(given: readonly Intent[], options?: JudgeOptions): Stage<RowDraft[]> {
    if (given.length === 0) return [];
    const intents = this.compiled.computed.size > 0 ? yield* completeIntents(this, given) : given;
    const drafts = intents.map((intent) => prepare(this, intent));
    const others = this.registered.spansRecords ? new OtherRecords(this, options?.held) : undefined;
    yield* loadRelated(this, drafts, others, options);
    if (this.hasScopes) yield* assertOwnTargets(this, drafts);
    judgeDrafts(this, drafts);
    // A draft that is refused will not be stored, so its rules wait no longer, and its refusal lists every problem.
    if (others && drafts.length === 1 && drafts[0]!.problems.length > 0 && isWaiting(drafts[0]!))
      yield* judgeAwaited(this, drafts[0]!, others);
    if (this.registered.extensions.length > 0) yield* this.validateInserts(drafts);
    concludeVerdicts(this, drafts);
    return drafts;
  }

  /** The verdict on each of some writes that are only asked about, as if it were the only one: its parents' too. */
  *foresee(intents: readonly Intent[], held = new HeldRecords()): Stage<RowDraft[]> {
    if (!this.registered.spansRecords) return yield* this.judge(intents);
    const drafts: RowDraft[] = [];
    for (const intent of intents) {
      const [draft] = (yield* this.judge([intent], { held })) as [RowDraft];
      // A key that is taken stops a write before its result is judged, and that key's children must not count.
      if (!draft.previous && this.compiled.summaries.size > 0) yield* checkUnique(this, [draft]);
      if (draft.problems.length === 0) {
        const { problems, warnings } = yield* new Foresight(this, held).try(draft);
        draft.problems.push(...problems);
        draft.warnings.push(...warnings);
      }
      drafts.push(draft);
    }
    return drafts;
  }

  /** Whole rows as a caller is given them, with their formulas and summaries. See `completeRows`. */
  complete(rows: Row[], mustBeCurrent?: boolean): Row[] | Promise<Row[]> {
    return this.compiled.computed.size > 0 ? this.run(completeRows(this, rows, mustBeCurrent)) : rows;
  }

  /** Runs a stage, and fetches what it needs. Most need nothing, and then there is no promise to wait for. */
  run<T>(stage: Stage<T>): T | Promise<T> {
    return this.core.run(this.unit, stage);
  }

  /** Runs the user's callbacks in this call's transaction. They are never run twice. */
  async runCallbacks<T>(work: (trx: Transaction) => Promise<T>): Promise<T> {
    await this.run(this.core.catalog.assertUnaltered(this.unit, this.table));
    return this.core.runCallbacks(this.unit, work);
  }

  private *validateInserts(drafts: readonly RowDraft[]): Stage<void> {
    for (const extension of this.registered.extensions) {
      if (!extension.validateInserts) continue;
      const inserts = drafts.filter(
        (draft) => !draft.previous && !draft.skipStateMachine && draft.problems.length === 0,
      );
      if (inserts.length === 0) continue;
      yield* this.core.catalog.assertUnaltered(this.unit, this.table);
      yield* runValidators(this, (trx) => extension.validateInserts!(inserts, this, trx));
    }
  }
}
