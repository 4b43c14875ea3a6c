import { show } from '../schema/wording.js';
import { REPORT_COLUMNS, type Headers } from './columns.js';
import type { GridRow } from './csv.js';
import { isCountOrPage, isNotice, isRuleLine, isTotals, LONGEST_LABEL, TOTAL_HINT } from './report-lines.js';
import { filledTexts, isEmpty, type Sheet } from './sheet.js';

/** Ends the reason for each stray row. In a report of refused rows, it shows that a row was one. */
const ADVICE = 'Remove it, or pass --all-rows if it is a record.';

export const explainStray = (what: string): string => `This looks like ${what}, and not a record. ${ADVICE}`;

/** Tells from a row's own cells that it is not a record, though the schema might take it for one. */
export class StrayRows {
  /** How many columns the header names, those of a report of refused rows aside. */
  readonly width: number;
  private readonly reasonColumn: number;
  private readonly ownColumns: number;
  private readonly hasNumberField: boolean;

  constructor(
    private readonly sheet: Sheet,
    headers: Headers,
  ) {
    this.reasonColumn = sheet.header.indexOf(REPORT_COLUMNS[1]!);
    const rowColumn = sheet.header.indexOf(REPORT_COLUMNS[0]!);
    this.ownColumns = rowColumn > 0 ? rowColumn : Infinity;
    this.width = filledTexts(sheet.header.slice(0, this.ownColumns)).length;
    const kinds = sheet.fields.map((field) => headers.fields.get(field ?? '')?.kind);
    this.hasNumberField = kinds.includes('number') || kinds.includes('decimal');
  }

  /** A row's cells, without those that a report of refused rows has added. */
  ownCells({ cells }: GridRow): readonly unknown[] {
    return cells.length > this.ownColumns ? cells.slice(0, this.ownColumns) : cells;
  }

  /** Why a row is no record. `texts` are its filled cells, and `above` is the last record before it. */
  explain(row: GridRow, texts: readonly string[], above: GridRow | undefined): string | undefined {
    const { cells } = row;
    if (cells.length === 1 && !isEmpty(this.sheet.header[1] ?? ''))
      return `The line ${show(cells[0])} has no separator, so it is not a row. ${ADVICE}`;
    // A report pads its rows and parts them from their neighbours, so only the reason shows what a row was.
    if (this.wasStray(row)) return `This row was refused before as no record. ${ADVICE}`;
    if (this.holdsSwallowedRows(cells))
      return `A stray quote on this line seems to have made one cell of several rows. ${ADVICE}`;
    const [first = '', second = ''] = texts;
    if (first.length > LONGEST_LABEL) return undefined;
    if (isRuleLine(texts)) return explainStray('a rule line');
    const isSparse = texts.length < this.width;
    if (TOTAL_HINT.test(first) || (second.length <= LONGEST_LABEL && TOTAL_HINT.test(second))) {
      const mayHoldSums = isSparse || this.hasNumberField;
      if (isTotals({ texts, above: filledTexts(above?.cells ?? []), mayHoldSums }))
        return explainStray('a row of totals');
    }
    return this.isNoticeRow(row, texts) ? explainStray('a page line or a notice') : undefined;
  }

  /**
   * A stray opening quote that is closed by a later `24"` is valid CSV. It shows only in that each line
   * would be a whole row without the quotes. Prose has a space after its commas, and is left alone.
   */
  private holdsSwallowedRows(cells: readonly unknown[]): boolean {
    const { delimiter, header } = this.sheet;
    if (delimiter === undefined || header.length < 2) return false;
    const cell = cells.find((one) => (one as string).includes('\n')) as string | undefined;
    if (cell === undefined || cell.includes(`${delimiter} `) || cell.includes('"')) return false;
    if (!/\d$/.test(cell) && !cell.endsWith(delimiter)) return false;
    const lines = cells.join(delimiter).split('\n');
    return lines.every((line) => line === '' || line.split(delimiter).length === header.length);
  }

  private wasStray({ cells }: GridRow): boolean {
    return this.reasonColumn >= 0 && String(cells[this.reasonColumn]).includes(ADVICE);
  }

  private isNoticeRow({ cells }: GridRow, texts: readonly string[]): boolean {
    const first = texts[0] ?? '';
    if (texts.length === 1) return this.width === 1 ? isCountOrPage(first) : isNotice(first);
    if (texts.length > 3) return false;
    const isSparse = texts.length < this.width;
    // A page's foot may have a date or a title on the left, and its number on the right.
    if (isCountOrPage(texts.at(-1)!)) return (isSparse && texts.length === 2) || isNotice(first);
    if (!isSparse || !isNotice(first)) return false;
    // A notice may have a value in the next cell, or a comma that cuts it in two.
    return isCountOrPage(first) || first.endsWith(':') || cells.length < this.width || texts.every(isNotice);
  }
}
