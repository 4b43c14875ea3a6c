import type { Problem } from '../schema/errors.js';
import { callObserver, type Logger } from '../schema/logger.js';

/** The warnings of one call. Each sort is logged once, with a count. */
export class Warnings {
  private sorts: Map<string, { object: string; first: Problem; count: number }> | undefined;
  private readonly each: Problem[] = [];

  constructor(private readonly onWarning?: (warning: Problem) => unknown) {}

  add(object: string, warning: Problem, count = 1): void {
    const key = `${object} ${warning.rule ?? `${warning.code} ${warning.field}`}`;
    this.sorts ??= new Map();
    const sort = this.sorts.get(key);
    if (sort) sort.count += count;
    else this.sorts.set(key, { object, first: warning, count });
    if (this.onWarning) this.each.push(warning);
  }

  /** Gives these to `onWarning` now, and leaves the logging to the longer call that they are part of. */
  passTo(whole: Warnings): void {
    for (const { object, first, count } of this.sorts?.values() ?? []) whole.add(object, first, count);
    this.tellEach();
  }

  deliver(logger: Logger): void {
    for (const { object, first, count } of this.sorts?.values() ?? []) {
      const rule = first.rule === undefined ? '' : ` (rule ${first.rule})`;
      logger.warn(`${object}: ${first.message}${rule}${count > 1 ? ` (${count} records)` : ''}`, {
        object,
        ...first,
        count,
      });
    }
    this.tellEach();
  }

  private tellEach(): void {
    this.sorts = undefined;
    for (const warning of this.each.splice(0)) callObserver(() => this.onWarning!(warning));
  }
}
