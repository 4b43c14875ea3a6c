import type { ColumnFacts, Query, TableName } from '../facts.js';

/** What a statement of `sync` can do to a table that exists. */
export type Alteration =
  | 'add column'
  /** One that the database numbers or computes, and so must write into every row. */
  | 'add filled column'
  | 'add index'
  | 'add unique index'
  | 'add trigger'
  | 'drop index'
  | 'drop trigger'
  | 'drop function'
  | 'update rows';

/** Something that a statement drops by its name. */
export interface Dropped extends TableName {
  readonly kind: 'index' | 'trigger' | 'function';
  /** Its table, if the statement names that. */
  readonly table?: TableName;
}

/** What the statements of `sync` make other connections wait for. */
export interface DdlLocks {
  /** Words that follow "This", with no full stop. `columns` are those of a new index that the table has already. */
  describe(alteration: Alteration, columns: readonly ColumnFacts[]): string;
  /** The name of the table that would lose something. Undefined if there is no such thing to drop. */
  findTable(query: Query, dropped: Dropped): Promise<string | undefined>;
}
