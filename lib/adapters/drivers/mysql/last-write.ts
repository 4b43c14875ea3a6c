import type { Quoting } from '../../../db/dialects/quoting.js';
import { asAutocommitted, send, type NativeConnection } from './native.js';

const COUNTS_ROWS = /\brow_count\s*\(/i;
const SHOWS_WARNINGS = /^\s*show\s+warnings\s*;?\s*$/i;
const DIGITS = `(${Array.from({ length: 10 }, (_, i) => `select ${i}`).join(' union all ')})`;

/** What the driver gives for a statement that returns no rows. */
interface Outcome {
  readonly affectedRows?: number;
  readonly warningStatus?: number;
  serverStatus?: number;
}

/** Keeps what the server would say of the user's last write, had our own statements not followed it. */
export class LastWrite {
  private count: number | undefined;
  private warnings: unknown[][] = [];

  constructor(
    private readonly wire: NativeConnection,
    private readonly sql: Quoting,
  ) {}

  get isForgotten(): boolean {
    return this.count === undefined && this.warnings.length === 0;
  }

  /** `result` is a list that starts with the outcome, from our guard and from knex alike. */
  async note(result: unknown, hasOwnTransaction: boolean): Promise<void> {
    const outcome = Array.isArray(result) ? (result[0] as Outcome | undefined) : undefined;
    if (hasOwnTransaction && outcome?.serverStatus !== undefined)
      outcome.serverStatus = asAutocommitted(outcome.serverStatus);
    this.count = outcome?.affectedRows;
    this.warnings = outcome?.warningStatus ? await send(this.wire, 'show warnings') : [];
  }

  /** `next` is the statement that follows it, if one does. */
  forget(next = ''): void {
    if (this.isForgotten) return;
    this.count = undefined;
    if (!SHOWS_WARNINGS.test(next)) this.warnings = [];
  }

  isCountedBy(sql: string): boolean {
    return this.count !== undefined && COUNTS_ROWS.test(sql);
  }

  /** ROW_COUNT() cannot be set, so that many rows are written. */
  async restoreCount(): Promise<void> {
    const sources = [...String(this.count)].map((_, i) => `${DIGITS} digits_${i}`);
    const rows = `select 1 as one from ${sources.join(', ')} limit ${this.count}`;
    await send(this.wire, 'drop temporary table if exists writegate_count');
    await send(this.wire, `create temporary table writegate_count ${rows}`);
  }

  /** For SHOW WARNINGS, a query that gives the write's. */
  findStandIn(sql: string): string | undefined {
    if (this.warnings.length === 0 || !SHOWS_WARNINGS.test(sql)) return undefined;
    const selects = this.warnings.map(
      ([level, code, message]) =>
        `select ${this.sql.literal(String(level))} as Level, ${Number(code)} as Code, ${this.sql.literal(String(message))} as Message`,
    );
    return selects.join(' union all ');
  }
}
