import type { Row } from './row.js';

/** Where warnings and failures go. `console` will do, and is the default. */
export interface Logger {
  warn(message: string, details?: Row): unknown;
  error?(message: string, details?: Row): unknown;
}

/** Calls an observer. Its failure, now or later, must not turn a committed write into an error. */
export function callObserver(observer: () => unknown): void {
  try {
    Promise.resolve(observer()).catch(() => undefined);
  } catch {
    // There is nowhere left to report it.
  }
}

/** A logger that has both levels and never throws. */
export function safeLogger(logger: Logger | undefined): Required<Logger> {
  const log = (level: 'warn' | 'error', message: string, details?: Row): void =>
    callObserver(() => {
      if (!logger) return console[level](`writegate: ${message}`);
      return level === 'error' && logger.error
        ? logger.error(message, details)
        : logger.warn(message, details);
    });
  return { warn: log.bind(null, 'warn'), error: log.bind(null, 'error') };
}
