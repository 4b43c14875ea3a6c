import type { Problem } from '../schema/errors.js';
import type { Row } from '../schema/row.js';

/** Where warnings and failures go. `console` will do, and is the default. */
export interface Logger {
  warn(message: string, details?: Row): unknown;
  error?(message: string, details?: Row): unknown;
}

/** Calls an observer. Its failure, now or later, must not turn a committed write into an error. */
export function tell(observer: () => unknown): void {
  try {
    Promise.resolve(observer()).catch(() => undefined);
  } catch {
    // There is nowhere left to report it.
  }
}

/** A logger that has both levels and never throws. */
export function safeLogger(logger: Logger | undefined): Required<Logger> {
  const log = (level: 'warn' | 'error', message: string, details?: Row): void =>
    tell(() => {
      if (!logger) return console[level](`writegate: ${message}`);
      return level === 'error' && logger.error
        ? logger.error(message, details)
        : logger.warn(message, details);
    });
  return { warn: log.bind(null, 'warn'), error: log.bind(null, 'error') };
}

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
    this.sorts = undefined;
    this.deliver(console);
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
    for (const warning of this.each.splice(0)) tell(() => this.onWarning!(warning));
    this.sorts = undefined;
  }
}
