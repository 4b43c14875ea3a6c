import type { UnitOfWork } from '../db/unit-of-work.js';
import type { CompiledObject } from '../rules/compile.js';
import { computedFields } from '../rules/draft.js';
import type { DraftContext } from '../rules/hook-context.js';
import { ValidationError, type Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { withTriggerBypass } from '../system/trigger-bypass.js';
import { append } from '../tables/append.js';
import { predict, requireLocks, writeAndRead, writeWith } from '../tables/mutate.js';
import { writeOneAndRead } from '../tables/one-statement.js';
import type { Table } from '../tables/table.js';
import type { EngineCore } from './engine-core.js';
import { recallLastStates, wouldTripTriggers } from './last-states.js';
import { checkLookups } from './lookups.js';
import { noteRewrites, passAsGiven, prepareDraft, type Intent } from './prepare.js';
import { needsReadBack } from './read-back.js';
import { historyAndRuns } from './record.js';
import type { Change, RegisteredObject, RowDraft } from './registered-object.js';
import type { Warnings } from './warnings.js';
import type { WriteContext } from './write-context.js';
const MOST_NAMED = 100;

/** One call's writes to one object. Every door judges and stores its rows through here. */
export class ObjectWrite {
  readonly compiled: CompiledObject;
  readonly hookContext: DraftContext & { readonly now: Date };
  /** Whether problems say which row they belong to. */
  isBatch = false;
  /** Keys that lookups may point to, since this call is going to insert them. */
  pendingKeys: ((registered: RegisteredObject, key: string) => boolean) | undefined;
  private readonly problems: Problem[] = [];
  private refused = 0;
  private refusedKey: Key | undefined;

  constructor(
    readonly core: EngineCore,
    readonly unit: UnitOfWork,
    readonly registered: RegisteredObject,
    readonly table: Table,
    readonly ctx: WriteContext,
    readonly warnings: Warnings,
  ) {
    const { actor, skipStateMachine, preserveAudit, trusted, firing } = ctx;
    const isUndo = ctx.source === 'undo';
    this.compiled = registered.compiled;
    this.hookContext = { actor, skipStateMachine, preserveAudit, trusted, firing, isUndo, now: core.now() };
  }

  /** Judges rows, and stores them unless a row of this call has been refused. Gives what was stored. */
  async apply(intents: readonly Intent[]): Promise<Row[]> {
    return this.accept(await this.judge(intents));
  }

  /** The second half of `apply`. */
  accept(drafts: readonly RowDraft[]): Row[] | Promise<Row[]> {
    for (const draft of drafts) if (draft.problems.length > 0) this.refuse(draft);
    return this.refused > 0 || drafts.length === 0 ? [] : this.store(drafts);
  }

  /** Gives each row's verdict. A draft that has problems is refused. */
  async judge(intents: readonly Intent[]): Promise<RowDraft[]> {
    const { compiled, registered } = this;
    const drafts = intents.map((intent) => prepareDraft(this, intent));
    const recalling = recallLastStates(this, drafts);
    if (recalling) await recalling;
    if (registered.lookups.length > 0) await checkLookups(this, drafts);
    for (const draft of drafts) compiled.judge(draft);
    for (const extension of registered.extensions) {
      if (!extension.validateInserts) continue;
      const inserts = drafts.filter(
        (draft) => !draft.previous && !draft.skipStateMachine && draft.problems.length === 0,
      );
      if (inserts.length > 0) await extension.validateInserts(inserts, this);
    }
    for (const draft of drafts) if (!compiled.refuses(draft) && draft.reported) passAsGiven(this, draft);
    return drafts;
  }

  /** Stores accepted drafts, all inserts or all updates, with their history and their runs. */
  async store(drafts: readonly RowDraft[]): Promise<Row[]> {
    const { unit, registered } = this;
    try {
      const needsBypass = wouldTripTriggers(this, drafts);
      if (needsBypass) requireLocks(drafts);
      const records = await (needsBypass
        ? withTriggerBypass(unit, registered.name, () => this.save(drafts))
        : this.save(drafts));
      for (const draft of drafts) {
        for (const warning of draft.warnings) this.warnings.add(registered.name, this.place(draft, warning));
      }
      return records;
    } catch (error) {
      throw this.table.explain(error);
    }
  }

  /** The same call's writes to another object, or with another context. */
  forObject(registered: RegisteredObject, ctx: WriteContext = this.ctx): Promise<ObjectWrite> {
    return this.core.open(this.unit, registered, ctx, this.warnings);
  }

  /** Throws the one `ValidationError` for all the rows that were refused, if any were. */
  assertAccepted(): void {
    if (this.refused === 0) return;
    const count = this.refused;
    this.refused = 0;
    throw new ValidationError(this.registered.name, this.problems.splice(0), { id: this.refusedKey, count });
  }

  private async save(drafts: readonly RowDraft[]): Promise<Row[]> {
    const { unit, table, compiled } = this;
    const predicted = predict(table, drafts);
    if (predicted) {
      await writeWith(unit, table, drafts, await historyAndRuns(this, toChanges(drafts, predicted)));
      return predicted;
    }
    const [first] = drafts as [RowDraft];
    if (table.dialect.supportsWritableCte && drafts.length === 1 && !needsReadBack(this, first.values)) {
      const history = await historyAndRuns(this, toChanges(drafts, [{ ...first.previous, ...first.values }]));
      return [await writeOneAndRead(unit, table, first, history)];
    }
    const records = await writeAndRead(unit, table, drafts);
    if (!table.storesVerbatim) drafts.forEach((draft, i) => noteRewrites(this, draft, records[i]!));
    const computed = drafts.map(computedFields);
    drafts.forEach((draft, i) => compiled.resolve(draft, records[i]!));
    await checkLookups(this, drafts, computed);
    for (const draft of drafts) if (compiled.refuses(draft)) this.refuse(draft);
    this.assertAccepted();
    await append(unit, await historyAndRuns(this, toChanges(drafts, records)));
    return records;
  }

  private refuse(draft: RowDraft): void {
    if (++this.refused <= MOST_NAMED)
      for (const problem of draft.problems) this.problems.push(this.place(draft, problem));
    if (!this.isBatch) this.refusedKey = draft.previous?.[this.compiled.key] as Key | undefined;
  }

  private place({ index, previous }: RowDraft, problem: Problem): Problem {
    if (!this.isBatch) return problem;
    return {
      ...problem,
      ...(index !== undefined && { index }),
      ...(previous && { recordId: previous[this.compiled.key] as Key }),
    };
  }
}

function toChanges(drafts: readonly RowDraft[], records: readonly Row[]): Change[] {
  return drafts.map(({ previous, details }, i) => ({
    event: previous ? 'update' : 'insert',
    previous,
    record: records[i]!,
    details,
  }));
}
