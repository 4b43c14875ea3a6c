import type { Logger } from '../../schema/logger.js';
import type { Row } from '../../schema/row.js';

const PERIOD_MS = 60_000;
const MOST_IN_PERIOD = 5;

interface Period {
  readonly endsAt: number;
  readonly messages: Set<string>;
}

/** A log for faults that come again at every sweep, or for each of many records. It says a few of each a minute. */
export class QuietLog {
  private readonly periods = new Map<string, Period>();

  constructor(private readonly logger: Required<Logger>) {}

  /** `subject` is what the lines are counted by, such as one timer. */
  log(level: 'warn' | 'error', subject: string, message: string, details: Row): void {
    const { messages } = this.findPeriod(subject);
    if (messages.size === MOST_IN_PERIOD || messages.has(message)) return;
    messages.add(message);
    const ending = messages.size === MOST_IN_PERIOD ? ' More like this are not logged for a minute.' : '';
    this.logger[level](message + ending, details);
  }

  private findPeriod(subject: string): Period {
    const now = performance.now();
    let period = this.periods.get(subject);
    if (!period || period.endsAt <= now) {
      period = { endsAt: now + PERIOD_MS, messages: new Set() };
      this.periods.set(subject, period);
    }
    return period;
  }
}
