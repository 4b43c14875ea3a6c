// What merged cells mean: a header of several rows, a value for each row beside it, or a title among the rows.
import { Refusal } from '../schema/row.js';
import { show } from '../schema/wording.js';
import type { GridRow } from './csv.js';
import { isTotalLabel } from './report-lines.js';
import { isEmpty } from './sheet.js';
import { RefusedCell } from './xlsx-cells.js';
import { nameCell, type MergedRange } from './xlsx-sheet.js';

/** A header, which may be several rows high. Its `line` is the first. */
export interface Header extends GridRow {
  readonly lastLine: number;
}

const MERGED_INTO_TOTALS =
  'is merged into what looks like a row of totals. Remove that row, or pass --all-rows if it is a record.';

export const isFilled = (cell: unknown = ''): boolean => !isEmpty(cell);

/** A header is as high as its names are merged. The lowest text in a column names it, under any group's title. */
export function joinHeaderRows(
  opening: readonly GridRow[],
  foundLine: number,
  ranges: readonly MergedRange[],
  knows: (cell: unknown) => boolean,
): Header {
  let line = foundLine;
  let lastLine = foundLine;
  for (const { top, bottom, left } of ranges) {
    if (top > foundLine) break;
    if (bottom < foundLine || !knows(opening.find((row) => row.line === top)?.cells[left])) continue;
    line = Math.min(line, top);
    lastLine = Math.max(lastLine, bottom);
  }
  const cells: unknown[] = [];
  for (const row of opening.filter((each) => each.line >= line && each.line <= lastLine)) {
    for (const [i, cell] of row.cells.entries()) cells[i] = isFilled(cell) ? cell : (cells[i] ?? '');
  }
  return { cells, line, lastLine };
}

/** Gives the rows under a header what is merged into them. It must be given them in order. */
export class MergedCells {
  /** For the first column of each header cell that is merged across, its last. */
  private readonly headerEnds = new Map<number, number>();
  /** The ranges that have not been reached, with the next one last. */
  private readonly ahead: MergedRange[];
  /** The ranges that reach the present row, by their first columns. */
  private readonly open = new Map<number, { range: MergedRange; value: unknown }>();

  constructor(
    ranges: readonly MergedRange[],
    private readonly header: Header,
    private readonly importedColumns: readonly number[],
    private readonly allRows: boolean,
  ) {
    for (const { top, bottom, left, right } of ranges) {
      if (top <= header.lastLine && bottom >= header.line) this.headerEnds.set(left, right);
    }
    this.ahead = ranges.filter(({ top }) => top > header.lastLine).reverse();
  }

  /** Gives nothing for a row with no cell of its own, which is only the lower part of a tall record. */
  fill({ cells, line }: GridRow): GridRow | undefined {
    this.advanceTo(line, cells);
    // A spreadsheet may keep what the other cells of a range held before it was merged, and does not show that.
    for (const { range } of this.open.values()) {
      cells.fill('', range.top === line ? range.left + 1 : range.left, range.right + 1);
    }
    const firstOwn = cells.find(isFilled);
    if (firstOwn === undefined) return undefined;
    while (cells.length < this.header.cells.length) cells.push('');

    for (const { range, value } of this.open.values()) {
      if (!isFilled(value)) continue;
      const { top, left, right } = range;
      while (cells.length <= left) cells.push('');
      if (right > (this.headerEnds.get(left) ?? left)) this.refuseAcross(cells, range, value);
      else if (top < line && this.labelsTotal(firstOwn, value))
        cells[left] = refuse(value, MERGED_INTO_TOTALS);
      else cells[left] = value;
    }
    return { cells, line };
  }

  private labelsTotal(cell: unknown, group: unknown): boolean {
    return !this.allRows && typeof cell === 'string' && isTotalLabel(cell.trim(), [String(group).trim()]);
  }

  private advanceTo(line: number, cells: readonly unknown[]): void {
    for (const [left, { range }] of this.open) if (range.bottom < line) this.open.delete(left);
    while ((this.ahead.at(-1)?.top ?? Infinity) <= line) {
      const range = this.ahead.pop()!;
      const value = range.top === line ? cells[range.left] : '';
      if (range.bottom >= line) this.open.set(range.left, { range, value });
    }
  }

  /** It may be a title, a total, or one value for several fields, and nothing tells which. */
  private refuseAcross(cells: unknown[], { top, bottom, left, right }: MergedRange, value: unknown): void {
    const place = `${nameCell(top, left)}:${nameCell(bottom, right)}`;
    const reason = `is part of ${place}, which is merged across columns and holds ${show(String(value))}. Remove the row if it is a title or a total, or else unmerge the cells.`;
    cells[left] = value;
    // A refusal in a column that is left out of the import would go unheard.
    const column = this.importedColumns.find((each) => each >= left && each <= right) ?? left;
    cells[column] = refuse(cells[column], reason);
  }
}

function refuse(shown: unknown, reason: string): RefusedCell {
  return new RefusedCell(String(shown), new Refusal('not_a_record', reason));
}
