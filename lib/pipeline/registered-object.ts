import type { CompiledObject } from '../rules/compile.js';
import type { Draft } from '../rules/draft.js';
import type { StoredField } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import type { HistoryDetail } from '../system/history.js';
import type { Append } from '../tables/append.js';
import type { ObjectWrite } from './object-write.js';
import type { WriteContext } from './write-context.js';

/** A draft in the pipeline. */
export interface RowDraft extends Draft {
  /** Its place in the caller's batch. */
  index?: number;
  /** The version of `previous`, if it was read with no lock. */
  version?: string;
  /** What to add to a field's history row. With this, there is a row even if the state is unchanged. */
  details?: Record<string, HistoryDetail>;
}

/** One row's change. For a delete, `record` is the row that was deleted. */
export interface Change {
  readonly event: 'insert' | 'update' | 'delete';
  readonly previous: Row | null;
  readonly record: Row;
  readonly details?: RowDraft['details'];
}

/** How a higher layer takes part in the writes to an object. */
export interface Extension {
  /** The fields that it keeps up itself. */
  readonly maintains?: readonly string[];
  /** Adds values or problems to a draft, before it is judged. */
  beforeValidate?(draft: RowDraft, ctx: WriteContext): void;
  /** Adds problems to new records that have passed their rules and are not exempt. It may call the user's code. */
  readonly validateInserts?: (drafts: readonly RowDraft[], write: ObjectWrite) => Promise<void>;
  /** Is told of rows that are being deleted, with automations or without. */
  onDelete?(keys: readonly Key[], write: ObjectWrite): Promise<unknown>;
  /** The rows to commit with these changes. */
  onChange?(changes: readonly Change[], write: ObjectWrite): Append | undefined | Promise<Append | undefined>;
}

/** A lookup from one registered object to another. */
export interface Link {
  readonly from: RegisteredObject;
  readonly field: StoredField;
  readonly to: RegisteredObject;
}

/** A registered object. */
export interface RegisteredObject {
  readonly name: string;
  readonly compiled: CompiledObject;
  readonly lookups: Link[];
  readonly referrers: Link[];
  readonly extensions: Extension[];
}

/** The objects of one engine, with their lookups linked. */
export function registerObjects(objects: ReadonlyMap<string, CompiledObject>): Map<string, RegisteredObject> {
  const targets = new Map<string, RegisteredObject>();
  for (const [name, compiled] of objects)
    targets.set(name, { name, compiled, lookups: [], referrers: [], extensions: [] });
  for (const from of targets.values()) {
    for (const field of from.compiled.fields.values()) {
      const to = targets.get(field.definition.reference ?? '');
      if (!to) continue;
      from.lookups.push({ from, field, to });
      to.referrers.push({ from, field, to });
    }
  }
  return targets;
}
