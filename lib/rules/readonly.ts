import type { StoredField } from '../schema/object.js';
import type { DraftContext } from './hook-context.js';

/** Whether a caller's value for this field can ever be stripped. */
export function isProtected({ kind, audit, definition }: StoredField): boolean {
  return kind === 'key' || audit || definition.readonly === true || definition.system === true;
}

/**
 * What becomes of a value that a caller supplies for a protected field. `unpreserved` is a strip that
 * `preserveAudit` would have prevented on an update.
 */
export function decideTreatment(
  { name, kind, audit, definition }: StoredField,
  isInsert: boolean,
  ctx: DraftContext,
): 'kept' | 'stripped' | 'unpreserved' {
  const preserve = ctx.preserveAudit === true;
  if (kind === 'key') return isInsert ? 'kept' : 'stripped';
  if (ctx.trusted?.includes(name)) return 'kept';
  if (ctx.actor?.isSystem === true) {
    const isRestamped = audit && !isInsert && !preserve && name.startsWith('updated_');
    return isRestamped ? 'stripped' : 'kept';
  }
  if (!preserve || (definition.system && !audit)) return 'stripped';
  return isInsert ? 'unpreserved' : 'kept';
}
