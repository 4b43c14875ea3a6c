// A lifecycle's part in every write to its object, whichever entry point the write comes through.
import type { Transaction } from '../../db/drivers/knex-transactions.js';
import type { Steps } from '../../db/steps.js';
import type { Change, RowDraft } from '../../pipeline/change.js';
import type { Extension, ExtensionCall } from '../../pipeline/extension.js';
import { isStandIn } from '../../pipeline/validators.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { listEmptySummaries } from '../../rules/given-records.js';
import { asState } from '../../rules/machines.js';
import { SqlValue } from '../../schema/row.js';
import type { RunTable } from '../../system/runs.js';
import { newEffectRun, type CompiledEffect } from '../effects/effects.js';
import { nameOf } from '../runs/definition.js';
import type { NewRun, RunQueue } from '../runs/queue.js';
import { toCallbackContext, toProblems } from './callbacks.js';
import type { Objections } from './definition.js';
import type { CompiledLifecycle } from './lifecycle.js';

export function createLifecycleExtension(
  lifecycle: CompiledLifecycle,
  effects: ReadonlyMap<string, CompiledEffect>,
  queue: RunQueue,
  runs: RunTable,
): Extension {
  const { create } = lifecycle.definition;
  const validatesInserts = create !== undefined && 'validate' in create;
  return {
    maintains: [lifecycle.columns.changedAt, lifecycle.columns.version],
    beforeValidate: (draft, ctx) => addHistoryDetail(lifecycle, draft, ctx),
    validateInserts: validatesInserts
      ? (drafts, call, trx) => validateInserts(lifecycle, drafts, call, trx)
      : undefined,
    onChange(changes, call) {
      const effectRuns = changes.flatMap((change) => listEffectRuns(lifecycle, effects, change, call));
      return queue.append(call, effectRuns);
    },
    // A key may be used again, and the new record must not inherit these runs or what follows them.
    onDelete: (keys, { table }) => runs.detach(table, keys.map(String)),
  };
}

/**
 * At this point a draft has a new version just when it enters a state or makes a transition, and history records
 * both. An edit is counted later in the prepare stage, and leaves no history.
 */
function addHistoryDetail({ columns }: CompiledLifecycle, draft: RowDraft, ctx: WriteContext): void {
  const version = draft.values[columns.version] as number | undefined;
  if (version === undefined) return;
  const firing = ctx.firing?.field === columns.field ? ctx.firing : undefined;
  const transition = draft.previous ? firing?.transition : '$create';
  const detail = { transition, input: firing?.input, requestId: firing?.requestId, version };
  draft.details = { ...draft.details, [columns.field]: detail };
}

function* validateInserts(
  lifecycle: CompiledLifecycle,
  drafts: readonly RowDraft[],
  { table, compiled, hookContext }: ExtensionCall,
  unguarded: Transaction,
): Steps<void, unknown> {
  const trx = isStandIn(unguarded) ? unguarded : lifecycle.host.guardTransaction(unguarded);
  // A new record has no children yet.
  const summaries = listEmptySummaries(compiled.summaries, [...compiled.summaries.keys()]);
  for (const { values, problems, actor } of drafts) {
    // What the database has yet to compute is left out of the input, and is null in the record.
    const input = Object.fromEntries(
      Object.entries(values).filter(([, value]) => !(value instanceof SqlValue)),
    );
    const record = compiled.complete({ ...table.blank, ...input }, summaries, hookContext.now);
    const context = toCallbackContext(lifecycle, { record, input, actor, trx });
    const objections = (yield lifecycle.definition.create!.validate!(context)) as Objections;
    problems.push(...toProblems(objections, 'rule_violation'));
  }
}

/** The effects of the transition that made a change, and those of the state that it entered, each once. */
function listEffectRuns(
  lifecycle: CompiledLifecycle,
  registered: ReadonlyMap<string, CompiledEffect>,
  change: Change,
  { compiled }: ExtensionCall,
): NewRun[] {
  const { definition, object, columns, transitions } = lifecycle;
  const detail = change.details?.[columns.field];
  if (!detail) return [];

  const effects = [...(transitions.get(detail.transition ?? '')?.effects ?? [])];
  const { onEnter = {} } = definition;
  const state = asState(change.record[columns.field]);
  const hasEntered = state !== null && state !== asState(change.previous?.[columns.field]);
  if (hasEntered && Object.hasOwn(onEnter, state)) effects.push(...(onEnter[state] ?? []));

  const recordId = String(change.record[compiled.key]);
  const names = new Set(effects.map(nameOf));
  return [...names].map((name) => ({
    ...newEffectRun(registered.get(name)!.definition, change, detail.input, definition.name),
    object,
    recordId,
  }));
}
