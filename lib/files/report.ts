import { stringify } from 'csv-stringify/sync';
import { isRow } from '../schema/row.js';
import { REPORT_COLUMNS } from './columns.js';
import type { ReadRow } from './records.js';

function cellText(value: unknown): string {
  const isJson = Array.isArray(value) || (isRow(value) && value.constructor === Object);
  return isJson ? JSON.stringify(value) : String((value as string | null) ?? '');
}

/** Writes refused rows as CSV: their own cells, then their row and their reasons. It can be imported once mended. */
export class RefusedRows {
  private columns: readonly string[] | undefined;

  /** The text for one more row, with the header before the first. */
  text({ raw, sheet }: ReadRow, row: number, reason: string): string {
    const rows: unknown[][] = [];
    const isOwn = (name: string | undefined): boolean => !REPORT_COLUMNS.includes(name!);
    const first = !this.columns;
    this.columns ??= sheet?.header ?? ['record'];
    if (first) rows.push([...this.columns.filter(isOwn), ...REPORT_COLUMNS]);
    const cells = sheet ? (raw as unknown[]) : [raw];
    const own = this.columns.flatMap((name, i) => (isOwn(name) ? [cells[i]] : []));
    rows.push([...own, row, reason, ...cells.slice(this.columns.length)]);
    const options = {
      bom: first,
      escape_formulas: true,
      delimiter: sheet?.delimiter ?? ',',
      quoted_match: /[,;\t]|^\s|\s$/,
    };
    return stringify(
      rows.map((values) => values.map(cellText)),
      options,
    );
  }
}
