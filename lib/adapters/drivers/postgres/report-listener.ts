import type { ServerMessage } from '../../../db/dialects/capture/capture.js';
import {
  assertOnSearchPath,
  COUNT_REPORTS,
  isFromFunction,
  isReport,
  readReports,
  readTableId,
} from '../../../db/dialects/capture/postgres-protocol.js';
import { Reports } from '../reports.js';
import type { Wire } from './wire.js';

const SEVERAL_STATEMENTS = /;\s*\S/;

/** Gathers the reports that arrive on one connection as notices, and makes sure that they still stand. */
export class ReportListener {
  private reports: Reports | undefined;
  /** Whether a function made a reported write. It may have had a search path of its own, or an EXCEPTION block that took the write back. */
  private isFromFunction = false;
  private readonly tableIds = new Set<string>();

  constructor(private readonly wire: Wire) {}

  get hasReports(): boolean {
    return this.reports !== undefined;
  }

  /** Takes a message from the server, and answers whether it was meant for us. */
  hear(message: ServerMessage): boolean {
    if (!isReport(message)) return false;
    this.reports ??= new Reports();
    for (const report of readReports(message)) this.reports.add(report);
    this.isFromFunction ||= isFromFunction(message);
    const tableId = readTableId(message);
    if (tableId) this.tableIds.add(tableId);
    return true;
  }

  /** Fails if the statement that has just been reported wrote a table which the search path does not find. */
  async assertOnSearchPath(sql: string): Promise<void> {
    const mayHaveChangedPath = this.isFromFunction || SEVERAL_STATEMENTS.test(sql);
    if (mayHaveChangedPath && this.tableIds.size > 0)
      await this.wire.sendAll([assertOnSearchPath(this.tableIds)]);
  }

  async take(): Promise<Reports | undefined> {
    const { reports } = this;
    if (this.isFromFunction) reports!.keepFirst(Number(await this.wire.select(COUNT_REPORTS)));
    this.forget();
    return reports;
  }

  forget(): void {
    this.reports = undefined;
    this.isFromFunction = false;
    this.tableIds.clear();
  }
}
