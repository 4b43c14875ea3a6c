import { asState } from '../../rules/machines.js';
import { effectRun } from '../effects/effects.js';
import { nameOf } from '../runs/definition.js';
import { SqlValue } from '../../schema/row.js';
import type { Extension } from '../../pipeline/extension.js';
import { problemsFrom, type BoundLifecycle } from './lifecycle.js';

/** A lifecycle's part in every write to its object, whichever door the write comes through. */
export function createExtension(lifecycle: BoundLifecycle): Extension {
  const { definition, queue } = lifecycle;
  const { field, changedAt, version } = lifecycle.columns;
  const { onEnter = {}, create } = definition;

  // A draft has a new version just when it enters a state or makes a transition, and history records both.
  const beforeValidate: Extension['beforeValidate'] = (draft, ctx) => {
    if (draft.values[version] === undefined) return;
    const firing = ctx.firing?.field === field ? ctx.firing : undefined;
    const { transition = draft.previous ? undefined : '$create', input, requestId } = firing ?? {};
    draft.details = {
      ...draft.details,
      [field]: { transition, input, requestId, version: draft.values[version] as number },
    };
  };

  const validateInserts: Extension['validateInserts'] = async (drafts, { table }, trx) => {
    const guarded = lifecycle.guardTransaction(trx);
    for (const { values, problems, actor } of drafts) {
      const known = Object.fromEntries(
        Object.entries(values).filter(([, value]) => !(value instanceof SqlValue)),
      );
      const context = lifecycle.callbackContext({ ...table.blank, ...known }, known, actor, guarded);
      problems.push(...problemsFrom(await create!.validate!(context), 'rule_violation'));
    }
  };

  const onChange: Extension['onChange'] = (changes, { ctx, compiled, hookContext }) => {
    const runs = changes.flatMap((change) => {
      const detail = change.details?.[field];
      if (!detail) return [];
      const state = asState(change.record[field]) ?? '';
      const entering =
        state !== asState(change.previous?.[field]) && Object.hasOwn(onEnter, state) ? onEnter[state]! : [];
      const effects = [
        ...(lifecycle.transitions.get(detail.transition ?? '')?.effects ?? []),
        ...entering,
      ].map(nameOf);
      const of = { object: lifecycle.object, recordId: String(change.record[compiled.key]) };
      return [...new Set(effects)].map((name) =>
        queue.draft(
          { ...effectRun(name, change, detail.input, definition.name), ...of },
          ctx.cause,
          hookContext.now,
        ),
      );
    });
    return queue.append(runs);
  };

  // A key may be used again, and the new record must not inherit these runs or what follows them.
  const onDelete: Extension['onDelete'] = (keys, { table }) => queue.table.detach(table, keys.map(String));

  return {
    maintains: [changedAt, version],
    beforeValidate,
    onChange,
    onDelete,
    ...(create && 'validate' in create && { validateInserts }),
  };
}
