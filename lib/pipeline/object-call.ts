import type { Table } from '../tables/table.js';
import type { ExtensionCall } from './extension.js';
import type { RegisteredObject } from './registered-object.js';
import type { RowScope } from './row-scope.js';

/** All that a stage knows of one call to one object. There is no connection in it. */
export interface ObjectCall extends ExtensionCall {
  readonly registered: RegisteredObject;
  /** Whether its verdicts lead to a write. One that only asks takes no locks. */
  readonly isWrite: boolean;
  /** Another object of the same engine. */
  findObject(name: string): RegisteredObject;
  /** Whether this very call read the table's columns, so that reading them again would show nothing new. */
  readonly isTableFresh: boolean;
  /** Whether its engine has a `scope` option. */
  readonly hasScopes: boolean;
  /** The rows of its object that the call may reach. Undefined means all. */
  readonly scope: RowScope | undefined;
  /** The same for another object. */
  scopeOf(registered: RegisteredObject, table: Table): RowScope | undefined;
}
