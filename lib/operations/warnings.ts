import type { Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import type { Call } from './call.js';

/** The warnings of one write, for its answer. */
export class GatheredWarnings {
  private readonly warnings: Problem[] = [];

  constructor(
    private readonly call: Call,
    private readonly object: CheckedObject,
  ) {}

  /** For the write's `onWarning`. */
  readonly add = (warning: Problem): void => {
    this.warnings.push(warning);
  };

  /** As the actor may see them. */
  disclose(): Promise<Problem[]> {
    return this.call.disclosure(this.object).problems(this.warnings);
  }
}
