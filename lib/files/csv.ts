import { CsvError, parse, type Options } from 'csv-parse';
import { parse as parseAll } from 'csv-parse/sync';
import { FileError, LONGEST_ROW, readText, type Source } from './source.js';

/** One row of a sheet, with the line on which it starts. */
export interface GridRow {
  readonly cells: unknown[];
  readonly line: number;
}

/** Rows of cells, a batch at a time. */
export interface Grid {
  readonly delimiter?: string;
  /** The line of the header row. Undefined if no row names a field. */
  readonly headerLine: number | undefined;
  readonly rows: AsyncIterable<GridRow[]> | Iterable<GridRow[]>;
}

export const ROWS_SEARCHED = 50;
const CHARACTERS_SEARCHED = 100_000;
const CSV: Options = {
  relax_column_count: true,
  // A quote inside an unquoted cell is text, as in 3" pipe.
  relax_quotes: true,
  // This also keeps text after a closing quote an error. Otherwise a stray opening quote would swallow rows in silence.
  trim: true,
  record_delimiter: ['\r\n', '\n', '\r'],
  max_record_size: LONGEST_ROW,
};

const STRAY_QUOTE = 'a quote is out of place. Put the whole cell in quotes, and double those inside it.';
const FAULTS: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: 'a quote is opened and never closed.',
  CSV_MAX_RECORD_SIZE: 'a row is over 1 MB. Is a quote left open?',
};

/** The header is the first of the opening rows in which the most cells name fields. */
export function findHeader(
  rows: readonly GridRow[],
  knows: (cell: unknown) => boolean,
): { line?: number; score: number } {
  let best: { line?: number; score: number } = { score: 0 };
  for (const { cells, line } of rows.slice(0, ROWS_SEARCHED)) {
    const score = new Set(cells.filter(knows)).size;
    if (score > best.score) best = { line, score };
  }
  return best;
}

/** Numbers rows by their lines. Line breaks inside a cell become `\n`, whatever the file uses. */
class Lines {
  next = 1;

  readonly number = (cells: string[]): GridRow => {
    const line = this.next++;
    cells.forEach((cell, i) => {
      if (!cell.includes('\n') && !cell.includes('\r')) return;
      const parts = cell.split(/\r\n|\r|\n/);
      cells[i] = parts.join('\n');
      this.next += parts.length - 1;
    });
    return { cells, line };
  };
}

/** The first rows of a text that may be cut short and may have another delimiter, so no fault in it counts. */
function parseOpening(text: string, delimiter: string): GridRow[] {
  const rows = parseAll(text, { ...CSV, skip_records_with_error: true, delimiter, to: ROWS_SEARCHED });
  return rows.map(new Lines().number);
}

/** Opens delimited text. The delimiter is the one under which a row names the most fields. */
export async function csvGrid(
  source: Source,
  knows: (cell: unknown) => boolean,
  delimiters: readonly string[],
  encoding?: string,
): Promise<Grid> {
  // All of it is decoded first, so that a wrong encoding is found before any row is written.
  let start = '';
  for await (const text of readText(source, encoding)) if (start.length < CHARACTERS_SEARCHED) start += text;
  // UTF-16 with no BOM decodes as UTF-8 with no error, but with a NUL beside most characters.
  if (start.includes('\0') && start.split('\0').length * 4 > start.length) {
    throw new FileError(
      source.name,
      'it is not UTF-8 text. Save it as UTF-8, or pass --encoding, such as utf-16le.',
    );
  }
  const candidates = delimiters.map((delimiter) => ({
    delimiter,
    ...findHeader(parseOpening(start, delimiter), knows),
  }));
  const { delimiter, line } = candidates.reduce((best, next) => (next.score > best.score ? next : best));
  return { delimiter, headerLine: line, rows: csvRows(source, delimiter, encoding) };
}

async function* csvRows(source: Source, delimiter: string, encoding?: string): AsyncGenerator<GridRow[]> {
  const parser = parse({ ...CSV, delimiter });
  const lines = new Lines();
  const rows: GridRow[] = [];
  let sinceRow = 0;
  parser.on('data', (cells: string[]) => rows.push(lines.number(cells)));
  const finished = new Promise((resolve) => parser.on('end', resolve).on('error', resolve));
  for await (const text of readText(source, encoding)) {
    const fault = await new Promise((resolve) => parser.write(text, resolve));
    if (fault) break;
    // The parser's own limit does not count separators.
    sinceRow = rows.length > 0 ? 0 : sinceRow + text.length;
    if (sinceRow > LONGEST_ROW)
      throw new FileError(source.name, FAULTS.CSV_MAX_RECORD_SIZE!, { line: lines.next });
    yield rows.splice(0);
  }
  parser.end();
  const error = await finished;
  yield rows;
  if (!(error instanceof CsvError)) return;
  throw new FileError(source.name, FAULTS[error.code] ?? STRAY_QUOTE, { line: lines.next });
}
