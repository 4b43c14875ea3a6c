// The prepare stage for a row that another data layer has written already. The row is judged as it was stored, so
// nothing is stripped from it and no default is filled in. Only what Writegate keeps up itself is written afterwards.
import type { CompiledField } from '../rules/prepare.js';
import { decideTreatment } from '../rules/readonly.js';
import { actorIdOf } from '../schema/actor.js';
import { isCel } from '../schema/expression.js';
import { sameValue, type Row } from '../schema/row.js';
import { setsNothing } from '../tables/row-write.js';
import type { Intent, RowDraft } from './change.js';
import { asStored } from './expect.js';
import type { ObjectCall } from './object-call.js';
import { withStamps } from './scope-stamps.js';
import type { Stage } from './stage.js';

/** The values in which a stored row differs from what was there before. */
export function findWritten(previous: Row | null, stored: Row): Row {
  const written: Row = {};
  for (const name in stored) if (!sameValue(stored[name], previous?.[name])) written[name] = stored[name];
  return written;
}

export function prepareCaptured(call: ObjectCall, intent: Intent): RowDraft {
  const { previous, columnDefaults } = intent;
  const stored = intent.stored!;
  const written = intent.data as Row;
  const { compiled, hookContext, scope } = call;
  const data = previous ? { ...written } : { ...withStamps(scope, written) };
  const locked: string[] = [];
  for (const name in written) {
    const field = compiled.fields.get(name);
    if (!field?.protected || decideTreatment(field, !previous, hookContext) === 'kept') continue;
    if (previous && isClearedByDelete(call, field, previous[name], written[name])) continue;
    if (isLeftToUs(call, field, written[name], !previous)) delete data[name];
    else if (!mayWrite(call, field, written[name], columnDefaults)) locked.push(name);
  }

  const draft: RowDraft = compiled.prepare(previous, data, {
    ...hookContext,
    trusted: Object.keys(data),
    isStored: true,
  });
  draft.stored = stored;
  for (const field of locked) {
    const message = `${field} is readonly, so it cannot be ${previous ? 'changed' : 'set'}.`;
    draft.problems.push({ field, code: 'field_locked', message });
  }
  // History and runs know a record by its key, so not even `enforce: 'report'` lets that change.
  if (locked.includes(compiled.key)) draft.unwritable = true;
  // SQLite lets most primary keys be null.
  if (stored[compiled.key] === null) {
    draft.problems.push({ field: compiled.key, code: 'required', message: `${compiled.key} is required.` });
    draft.unwritable = true;
  }
  return draft;
}

/** Whether a foreign key has cleared a lookup, which it may do to a readonly one too. */
function isClearedByDelete(
  { ctx }: ObjectCall,
  { definition }: CompiledField,
  from: unknown,
  to: unknown,
): boolean {
  const { reference } = definition;
  return to === null && reference !== undefined && ctx.statement?.hasDeleted(reference, from) === true;
}

/** Whether the value is only what the layer puts in a column of ours that it knows nothing about. */
function isLeftToUs(
  { compiled }: ObjectCall,
  { name, audit }: CompiledField,
  value: unknown,
  isInsert: boolean,
): boolean {
  if (audit) return value === null && name.startsWith('updated_');
  return isInsert && compiled.isBookkeeping(name);
}

/** Whether a readonly field may have been given this value without its writer choosing it. Only an insert has `defaults`. */
function mayWrite(
  call: ObjectCall,
  field: CompiledField,
  value: unknown,
  defaults: Row | undefined,
): boolean {
  const isInsert = defaults !== undefined;
  const { name, audit, kind } = field;
  const { actor } = call.hookContext;
  if (kind === 'key') return false;
  if (call.table.columns.get(name)!.facts.derived || call.scope?.stamps[name] !== undefined) return true;
  if (!audit) return isInsert && isDefault(call, field, value, defaults);
  if (name === 'updated_at' || (isInsert && name === 'created_at')) return true;
  const namesWriter = name === 'updated_by' || (isInsert && name === 'created_by');
  return namesWriter && (actor?.isSystem === true || String(value) === actorIdOf(actor));
}

/** A default that is worked out anew for each row, such as a time or a token, cannot be told from any other value. */
function isDefault(
  call: ObjectCall,
  { name, definition }: CompiledField,
  value: unknown,
  constants: Row,
): boolean {
  const { defaultValue } = definition;
  if (defaultValue === 'current_user') return String(value) === actorIdOf(call.hookContext.actor);
  if (defaultValue === 'NOW()' || isCel(defaultValue)) return true;
  if (defaultValue != null && sameValue(asStored(call, name, defaultValue), value)) return true;
  return !Object.hasOwn(constants, name) || sameValue(constants[name], value);
}

/** Makes the store of accepted drafts write only what their rows still lack: stamps, versions and the spelling of keys. */
export function markRemainders({ compiled, scope }: ObjectCall, drafts: readonly RowDraft[]): void {
  const ours = [...compiled.fields.values()]
    .filter(
      ({ name, definition }) =>
        compiled.isBookkeeping(name) || scope?.stamps[name] !== undefined || definition.reference,
    )
    .map(({ name }) => name);
  for (const draft of drafts) {
    const stored = draft.stored!;
    const values: Row = {};
    for (const name of ours) {
      const value = draft.values[name];
      if (value !== undefined && !sameValue(value, stored[name])) values[name] = value;
    }
    draft.remainder = { previous: stored, values };
  }
}

/** The UPDATE that completes some rows fires their table's own triggers again, and those may write anything. */
export function saveRemainders<T>(
  { compiled, table, ctx }: ObjectCall,
  drafts: readonly RowDraft[],
  save: () => Stage<T>,
): Stage<T> {
  if (table.hasNoUserTriggers || drafts.every(({ remainder }) => setsNothing(remainder!))) return save();
  const keys = drafts.map(({ stored }) => stored![compiled.key]);
  return ctx.watchTriggers!(compiled.object.name, keys, save());
}
