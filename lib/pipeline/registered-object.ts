import type { CompiledObject } from '../rules/compile.js';
import type { Summary } from '../rules/summary.js';
import type { StoredField } from '../schema/object.js';
import type { Extension } from './extension.js';

/** A lookup from one registered object to another. */
export interface Link {
  readonly from: RegisteredObject;
  readonly field: StoredField;
  readonly to: RegisteredObject;
}

/** The held summaries that records count towards through one of their lookups. See `feeds.ts`. */
export interface Feed {
  readonly link: Link;
  readonly summaries: readonly Summary[];
}

/** An object of one engine, with all that takes part in its writes. None of it changes once the engine is built. */
export interface RegisteredObject {
  readonly name: string;
  readonly compiled: CompiledObject;
  readonly lookups: readonly Link[];
  readonly referrers: readonly Link[];
  readonly feeds: readonly Feed[];
  /** Whether a write to one of its records reads other records, or bears on their verdicts. */
  readonly spansRecords: boolean;
  readonly extensions: readonly Extension[];
}

/** Whether an object's records can point to each other. */
export const pointsToItsKind = ({ lookups }: RegisteredObject): boolean =>
  lookups.some(({ from, to }) => from === to);

/** An extension, and the object that it is for. */
export interface ObjectExtension {
  readonly object: string;
  readonly extension: Extension;
}
