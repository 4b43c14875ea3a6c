import type { ExtensionCall } from './extension.js';
import type { RegisteredObject } from './registered-object.js';

/** All that a stage knows of one call to one object. There is no connection in it. */
export interface ObjectCall extends ExtensionCall {
  readonly registered: RegisteredObject;
  /** Whether this very call read the table's columns, so that reading them again would show nothing new. */
  readonly isTableFresh: boolean;
}
