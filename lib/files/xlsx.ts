import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../schema/errors.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { fold } from './cells.js';
import { findHeader, ROWS_SEARCHED, type Grid, type GridRow } from './csv.js';
import type { ReadOptions } from './options.js';
import { FileError, type Source } from './source.js';
import { CellValues } from './xlsx-cells.js';
import { isFilled, joinHeaderRows, MergedCells, type Header } from './xlsx-merges.js';
import { readStoredRows, surveySheet } from './xlsx-sheet.js';
import { openWorkbook, type Workbook } from './xlsx-workbook.js';
import { LONGEST_SHEET_ROW, WorkbookTooLarge } from './xlsx-xml.js';

type Knows = (cell: unknown) => boolean;
type Sheet = Workbook['sheets'][number];

/** In characters. It is about what one read of a CSV file gives. */
const BATCH_SIZE = 1 << 16;

const measureCell = (cell: unknown): number => (typeof cell === 'string' ? cell.length : 0);
const measureRow = ({ cells }: GridRow): number =>
  cells.reduce<number>((sum, cell) => sum + measureCell(cell) + 1, 0);

function* readRows({ xml }: Sheet, values: CellValues): Generator<GridRow> {
  for (const { line, cells: stored } of readStoredRows(xml)) {
    const cells: unknown[] = [];
    let length = 0;
    for (const cell of stored) {
      while (cells.length < cell.column) cells.push('');
      cells[cell.column] = values.read(cell, line);
      // Any number of cells may name the same long string, so the size of the file does not bound a row.
      length += measureCell(cells[cell.column]);
      if (length > LONGEST_SHEET_ROW) throw new WorkbookTooLarge('a row is over 10 MB.');
    }
    yield { cells, line };
  }
}

/** The rows among which a header is looked for. */
function readOpening(sheet: Sheet, values: CellValues): GridRow[] {
  const rows: GridRow[] = [];
  let size = 0;
  for (const row of readRows(sheet, values)) {
    size += measureRow(row);
    if (rows.push(row) === ROWS_SEARCHED || size > LONGEST_SHEET_ROW) break;
  }
  return rows;
}

/** The sheet that is named, or else the only one that has a header. */
function chooseSheet(
  file: string,
  sheets: readonly Sheet[],
  hasHeader: (sheet: Sheet) => boolean,
  wanted: string | undefined,
): Sheet {
  const names = (list: readonly Sheet[]): string[] => list.map(({ name }) => name);
  const candidates = sheets.filter(wanted === undefined ? hasHeader : ({ name }) => name === wanted);
  if (candidates.length > 1) {
    throw new FileError(
      file,
      `several sheets have a header: ${formatList(names(candidates))}. Pass --sheet.`,
    );
  }
  if (candidates.length === 0 && wanted !== undefined) {
    throw new FileError(file, `it has no sheet ${show(wanted)}.${didYouMean(wanted, names(sheets))}`);
  }
  return candidates[0] ?? sheets[0]!;
}

function listImportedColumns({ cells }: Header, { mapping = {} }: ReadOptions): number[] {
  const leftOut = Object.keys(mapping)
    .filter((name) => !mapping[name])
    .map(fold);
  return cells.flatMap((cell, i) => (isFilled(cell) && !leftOut.includes(fold(String(cell))) ? [i] : []));
}

function hasSameCells({ cells }: GridRow, other: GridRow | undefined): boolean {
  return cells.length === other?.cells.length && cells.every((cell, i) => cell === other.cells[i]);
}

/** A sheet's rows as a person reads them, with the header as one row wherever it comes. */
function* resolveMerges(rows: Iterable<GridRow>, header: Header, merged: MergedCells): Generator<GridRow> {
  const headerRows: GridRow[] = [];
  /** The lower rows of a header that has come again, which have not been met yet. */
  let awaited: GridRow[] = [];
  for (const row of rows) {
    if (row.line < header.line) {
      yield row;
    } else if (row.line <= header.lastLine) {
      if (headerRows.push(row) === 1) yield header;
    } else {
      // These are compared first, since filling a row changes its cells.
      const startsHeader = hasSameCells(row, headerRows[0]);
      const continuesHeader = hasSameCells(row, awaited.shift());
      const filled = merged.fill(row);
      if (startsHeader) {
        awaited = headerRows.slice(1);
        yield { cells: header.cells, line: row.line };
      } else if (filled && !continuesHeader) {
        yield filled;
      }
    }
  }
}

function explain(file: string, error: unknown): FileError {
  if (error instanceof FileError) return error;
  if (error instanceof WorkbookTooLarge)
    return new FileError(file, `${error.message} Split it, or save it as CSV.`);
  const reason = `it is not an xlsx workbook that can be read (${messageOf(error)}). Does it have a password?`;
  return new FileError(file, reason);
}

async function* inBatches(file: string, rows: Iterable<GridRow>): AsyncGenerator<GridRow[]> {
  const batch: GridRow[] = [];
  let size = 0;
  try {
    for (const row of rows) {
      batch.push(row);
      size += measureRow(row);
      if (size < BATCH_SIZE) continue;
      size = 0;
      yield batch.splice(0);
      // The file is in memory, so nothing else here would let a timer or a signal be heard.
      await setImmediate();
    }
  } catch (error) {
    throw explain(file, error);
  }
  yield batch;
}

/** Opens a worksheet, whose rows are then parsed as they are asked for. */
export async function xlsxGrid(source: Source, knows: Knows, options: ReadOptions): Promise<Grid> {
  try {
    const workbook = await openWorkbook(await buffer(Readable.from(source.bytes())));
    const values = new CellValues(workbook, options.decimal);
    const hasHeader = (sheet: Sheet): boolean => findHeader(readOpening(sheet, values), knows).score > 0;
    const sheet = chooseSheet(source.name, workbook.sheets, hasHeader, options.sheet);
    const ranges = await surveySheet(sheet.xml);
    const opening = readOpening(sheet, values);
    const { line } = findHeader(opening, knows);
    if (line === undefined) return { headerLine: undefined, rows: [opening] };

    const header = joinHeaderRows(opening, line, ranges, knows);
    const merged = new MergedCells(
      ranges,
      header,
      listImportedColumns(header, options),
      options.allRows ?? false,
    );
    const rows = resolveMerges(readRows(sheet, values), header, merged);
    return { headerLine: header.line, rows: inBatches(source.name, rows) };
  } catch (error) {
    throw explain(source.name, error);
  }
}
