// A stage decides, and does no I/O. It yields what it needs, and whoever runs it fetches that.
import type { Statement, Steps, Wait } from '../db/steps.js';
import type { CheckedObject } from '../schema/object.js';
import type { Table } from '../tables/table.js';
import type { UnseenRows } from './unseen-rows.js';

/** A statement to run, work to wait for, an object whose table is wanted, or rows to look for past the transaction's snapshot. */
export type Need = Statement | Wait | { readonly tableOf: CheckedObject } | { readonly unseen: UnseenRows };

export type Stage<T> = Steps<T, Need>;

export function* loadTable(object: CheckedObject): Stage<Table> {
  return (yield { tableOf: object }) as Table;
}
