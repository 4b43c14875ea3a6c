import { RichText } from './xlsx-strings.js';
import { parseInPieces, parseXml, WorkbookTooLarge, type Attributes, type XmlHandler } from './xlsx-xml.js';

/** A cell as its sheet stores it. Columns count from 0, and lines from 1. */
export interface StoredCell {
  readonly column: number;
  readonly type: string;
  readonly style: number;
  value: string | undefined;
  hasFormula: boolean;
}

/** The cells of a row that hold something. */
export interface StoredRow {
  readonly line: number;
  readonly cells: StoredCell[];
}

/** Merged cells. Their value is in the first. */
export interface MergedRange {
  readonly top: number;
  readonly bottom: number;
  readonly left: number;
  readonly right: number;
}

const MOST_COLUMNS = 16_384;
const MOST_CELLS = 10e6;
const MOST_MERGED = 1e6;

function parseReference(reference: string): { line: number; column: number } {
  const match = /^\$?([A-Za-z]{1,3})\$?(\d*)$/.exec(reference);
  if (!match) throw new Error('a cell has no valid address');
  let number = 0;
  for (const letter of match[1]!) number = number * 26 + parseInt(letter, 36) - 9;
  return { line: Number(match[2]), column: number - 1 };
}

function nameColumn(column: number): string {
  const letter = String.fromCharCode(65 + (column % 26));
  return column < 26 ? letter : nameColumn(Math.floor(column / 26) - 1) + letter;
}

export const nameCell = (line: number, column: number): string => `${nameColumn(column)}${line}`;

/** Follows a sheet's XML, and passes on each row that holds something. */
class SheetHandler implements XmlHandler {
  private row: StoredRow = { line: 0, cells: [] };
  private cell: StoredCell | undefined;
  private column = -1;
  private isInValue = false;
  private readonly inlineText = new RichText();

  constructor(
    private readonly onRow: (row: StoredRow) => void,
    private readonly onMerge?: (reference: string) => void,
  ) {}

  open(name: string, attributes: () => Attributes): void {
    const { cell } = this;
    if (name === 'c') this.startCell(attributes());
    else if (name === 'row') this.startRow(attributes());
    else if (name === 'mergeCell') this.onMerge?.(attributes().ref ?? '');
    else if (!cell) return;
    else if (name === 'f') cell.hasFormula = true;
    else if (name === 'v') {
      cell.value = '';
      this.isInValue = true;
    } else this.inlineText.open(name);
  }

  text(text: string): void {
    if (this.isInValue) this.cell!.value += text;
    else this.inlineText.text(text);
  }

  close(name: string): void {
    const { cell, row } = this;
    if (name === 'row' && row.cells.length > 0) this.onRow(row);
    else if (!cell) return;
    else if (name === 'v') this.isInValue = false;
    else if (name === 'is') cell.value = this.inlineText.take();
    else if (name === 'c') this.endCell(cell);
    else this.inlineText.close(name);
  }

  /** A row or a cell with no address follows the one before. */
  private startRow({ r }: Attributes): void {
    const line = r === undefined ? this.row.line + 1 : Number(r);
    if (!(line > this.row.line)) throw new Error('its rows are out of order');
    this.row = { line, cells: [] };
    this.column = -1;
  }

  private startCell({ r, t = 'n', s = '0' }: Attributes): void {
    this.column = r === undefined ? this.column + 1 : parseReference(r).column;
    this.cell = { column: this.column, type: t, style: Number(s), value: undefined, hasFormula: false };
  }

  private endCell(cell: StoredCell): void {
    this.cell = undefined;
    if (!cell.value && !cell.hasFormula) return;
    if (cell.column >= MOST_COLUMNS || this.row.cells.push(cell) > MOST_COLUMNS)
      throw new WorkbookTooLarge('it has over 16,384 columns.');
  }
}

/** A sheet's rows, as they are parsed. */
export function* readStoredRows(xml: Uint8Array): Generator<StoredRow> {
  const rows: StoredRow[] = [];
  const pieces = parseInPieces(xml, new SheetHandler((row) => rows.push(row)));
  while (!pieces.next().done) yield* rows.splice(0);
  yield* rows;
}

/**
 * Reads a sheet to its end, where its merged ranges are listed, and gives those from the top down. So XML that is
 * broken, or has too many cells, is found before any row is written.
 */
export async function surveySheet(xml: Uint8Array): Promise<MergedRange[]> {
  const ranges: MergedRange[] = [];
  let height = 0;
  let width = 0;
  const onRow = ({ cells }: StoredRow): void => {
    for (const { column } of cells) width = Math.max(width, column + 1);
    if (++height * width > MOST_CELLS) throw new WorkbookTooLarge('it spans over 10 million cells.');
  };
  const onMerge = (reference: string): void => {
    const [first, last] = reference.split(':', 2).map(parseReference);
    if (!first || !last) return;
    const range = { top: first.line, bottom: last.line, left: first.column, right: last.column };
    if (ranges.push(range) > MOST_MERGED) throw new WorkbookTooLarge('it has over 1 million merged ranges.');
  };
  await parseXml(xml, new SheetHandler(onRow, onMerge));
  return ranges.sort((a, b) => a.top - b.top);
}
