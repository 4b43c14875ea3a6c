import type { Transaction } from '../db/drivers/knex-transactions.js';
import type { Steps } from '../db/steps.js';
import type { CompiledObject } from '../rules/compile.js';
import type { DraftContext } from '../rules/hook-context.js';
import type { Key } from '../schema/row.js';
import type { Append } from '../tables/append.js';
import type { Table } from '../tables/table.js';
import type { Change, RowDraft } from './change.js';
import type { WriteContext } from './write-context.js';

/** What an extension is told of the call that it takes part in. */
export interface ExtensionCall {
  readonly compiled: CompiledObject;
  readonly table: Table;
  readonly ctx: WriteContext;
  readonly hookContext: DraftContext & { readonly now: Date };
}

/** How a higher layer takes part in the writes to an object. */
export interface Extension {
  /** The fields that it keeps up itself. */
  readonly maintains?: readonly string[];
  /** Adds values or problems to a draft, before it is judged. */
  beforeValidate?(draft: RowDraft, ctx: WriteContext): void;
  /**
   * Adds problems to new records that have passed their rules and are not exempt. It alone may call the user's
   * code, and is given the write's transaction for that. It yields each answer of that code, which may be a promise,
   * and is given what that comes to.
   */
  validateInserts?(drafts: readonly RowDraft[], call: ExtensionCall, trx: Transaction): Steps<void, unknown>;
  /** Is told of the keys whose records are gone, with automations or without. */
  onDelete?(keys: readonly Key[], call: ExtensionCall): Steps<unknown>;
  /** The rows to commit with these changes. */
  onChange?(changes: readonly Change[], call: ExtensionCall): Steps<Append | undefined>;
}
