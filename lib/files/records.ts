import type { Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import { isRow, Refusal, type Row } from '../schema/row.js';
import { formatList, show } from '../schema/wording.js';
import { cellReader, type CellReader, type CellStyle } from './cells.js';
import { Headers, REPORT_COLUMNS, type Destination } from './columns.js';
import { csvGrid, type Grid, type GridRow } from './csv.js';
import { jsonItems, jsonLines, type Item } from './json-stream.js';
import { assertKnownNames, ROW_FORMATS, type ReadOptions } from './options.js';
import { OTHER_HEADER, SheetBody } from './sheet-body.js';
import { filledTexts, isEmpty, startSheet, type Sheet } from './sheet.js';
import { FileError, chooseFormat, type Source } from './source.js';

/** One row of a file, as values for its fields. */
export interface ReadRow {
  readonly data: Row;
  /** What could not be read. A row with problems must not be written. */
  readonly problems: Problem[] | undefined;
  readonly line: number | undefined;
  /** What the file holds: cells under the sheet's header, or a JSON value. */
  readonly raw: unknown;
  readonly sheet?: Sheet;
}

type Batches = AsyncGenerator<ReadRow[]>;

const MOST_CACHED_KEYS = 1000;
/** A program's rows may be of any size, so few are held here. An import makes its own batches of them. */
const ROWS_PER_BATCH = 16;

const countFilled = ({ cells }: GridRow): number => filledTexts(cells).length;

/** Reads a cell into a record, or gives its problem. */
function put(data: Row, field: string, read: CellReader, cell: unknown): Problem | undefined {
  const value = read(cell);
  if (value instanceof Refusal) return { field, code: value.code, message: `${field} ${value.reason}` };
  if (value === undefined) return undefined;
  // Only a list can have a value already, from an earlier column.
  data[field] = Object.hasOwn(data, field) ? [...new Set([data[field] ?? [], value ?? []].flat())] : value;
  return undefined;
}

/** A report of refused rows puts an apostrophe before what a spreadsheet would take for a formula. */
function unescapeFormula(cell: unknown): unknown {
  return typeof cell === 'string' ? cell.replace(/^'(?=[=+\-@\t\r])/, '') : cell;
}

/** Makes the reader of the rows under a sheet's header. */
function createRowReader(
  sheet: Sheet,
  headers: Headers,
  options: ReadOptions,
): (row: GridRow, stray?: string) => ReadRow {
  const style: CellStyle = { ...options, pointMayGroup: sheet.delimiter === ';' };
  const readers = sheet.fields.map((field, i) => {
    const isRepeated = sheet.header.indexOf(sheet.header[i]!) !== sheet.header.lastIndexOf(sheet.header[i]!);
    return cellReader(headers.fields.get(field ?? ''), { ...style, isRepeated });
  });
  const isReport = sheet.header.includes(REPORT_COLUMNS[1]!);

  const readCell = (data: Row, cell: unknown, i: number): Problem | undefined => {
    const field = sheet.fields[i];
    if (field) return put(data, field, readers[i]!, isReport ? unescapeFormula(cell) : cell);
    if (isEmpty(cell) || !isEmpty(sheet.header[i] ?? '')) return undefined;
    const message = `Column ${i + 1} holds ${show(cell)} and has no header. Does a cell need quotes around a separator?`;
    return { field: '_record', code: 'extra_cell', message };
  };

  return ({ cells, line }, stray) => {
    const data: Row = {};
    let problems: Problem[] | undefined;
    for (let i = 0; i < cells.length; i++) {
      const problem = readCell(data, cells[i], i);
      if (problem) (problems ??= []).push(problem);
    }
    if (stray) problems = [{ field: '_record', code: 'not_a_record', message: stray }];
    return { data, problems, line, raw: cells, sheet };
  };
}

/** A title is narrower than the header. A row above that is as wide may be the real header, with a data row taken for it. */
function findDoubtfulTitle(
  header: GridRow,
  titles: readonly GridRow[],
  headers: Headers,
): GridRow | undefined {
  const width = countFilled(header);
  if (width > 1 && filledTexts(header.cells).every((text) => headers.knows(text))) return undefined;
  return titles.find((title) => countFilled(title) >= Math.max(2, width));
}

/** Refuses a file whose header was not found, or in which records would be taken for its titles. */
function assertIsHeader(name: string, row: GridRow, titles: readonly GridRow[], headers: Headers): void {
  const doubtful = findDoubtfulTitle(row, titles, headers);
  if (doubtful) throw missingHeader(name, doubtful, headers);
  const hasEarlierHeader = titles.slice(0, -1).some(({ cells }) => {
    const texts = filledTexts(cells);
    return texts.length > 1 && texts.every((text) => headers.knows(text));
  });
  if (hasEarlierHeader) throw new FileError(name, OTHER_HEADER, { line: row.line, column: 1 });
}

function missingHeader(name: string, { line }: GridRow, headers: Headers): FileError {
  const reason = `no row is a header that names a field (${formatList([...headers.fields.keys()])}). Add one, or pass --map "COLUMN=FIELD".`;
  return new FileError(name, reason, { line, column: 1 });
}

async function* fromGrid(
  name: string,
  { rows, headerLine, delimiter }: Grid,
  headers: Headers,
  options: ReadOptions,
): Batches {
  const titles: GridRow[] = [];
  const found: ReadRow[] = [];
  let body: SheetBody | undefined;

  const startBody = (header: GridRow): SheetBody => {
    if (headerLine === undefined) throw missingHeader(name, header, headers);
    assertIsHeader(name, header, titles, headers);
    const sheet = startSheet(name, header, headers, delimiter);
    const read = createRowReader(sheet, headers, options);
    const emit = (row: GridRow, stray?: string): void => {
      found.push(read(row, stray));
    };
    return new SheetBody({ name, sheet, headers, titles, allRows: options.allRows ?? false, emit });
  };

  for await (const batch of rows) {
    for (const row of batch) {
      if (body) body.add(row);
      else if (row.cells.every(isEmpty)) continue;
      else if (row.line < (headerLine ?? 0)) titles.push(row);
      else body = startBody(row);
    }
    yield found.splice(0);
  }
  if (!body) throw new FileError(name, 'it is empty.');
  body.end();
  yield found;
}

function explainNonRecord({ value, fault }: Item): Problem {
  if (fault) return { field: '_record', code: 'invalid_json', message: `The line cannot be read: ${fault}` };
  const message = `A record must be an object of field values, not ${show(value)}.`;
  return { field: '_record', code: 'invalid_type', message };
}

/** Makes the reader of JSON values, whose keys are matched to fields as a header's cells are. */
function createItemReader(headers: Headers, options: ReadOptions): (item: Item) => ReadRow {
  const style: CellStyle = { ...options, typed: true };
  const columns = new Map<string, { to: Destination; reader: CellReader }>();

  const readKey = (data: Row, key: string, value: unknown): Problem | undefined => {
    let column = columns.get(key);
    if (!column) {
      const to = headers.destination(key);
      const field = typeof to === 'string' ? headers.fields.get(to) : undefined;
      column = { to, reader: cellReader(field, style) };
      // Every record of a file may have keys of its own.
      if (columns.size > MOST_CACHED_KEYS) columns.clear();
      columns.set(key, column);
    }
    const { to, reader } = column;
    if (typeof to !== 'string') return to ?? undefined;
    if (Object.hasOwn(data, to) && !headers.isList(to))
      return { field: to, code: 'duplicate_field', message: `${to} is given twice.` };
    return put(data, to, reader, value);
  };

  return (item) => {
    const { value, line } = item;
    const data: Row = {};
    if (!isRow(value)) return { data, problems: [explainNonRecord(item)], line, raw: value };
    let problems: Problem[] | undefined;
    for (const key of Object.keys(value)) {
      const problem = readKey(data, key, value[key]);
      if (problem) (problems ??= []).push(problem);
    }
    return { data, problems, line, raw: value };
  };
}

async function* fromItems(batches: AsyncIterable<Item[]>, headers: Headers, options: ReadOptions): Batches {
  const read = createItemReader(headers, options);
  for await (const batch of batches) yield batch.map(read);
}

async function openGrid(
  source: Source,
  format: 'csv' | 'tsv' | 'xlsx',
  headers: Headers,
  options: ReadOptions,
): Promise<Grid> {
  const knows = (cell: unknown): boolean => headers.knows(cell);
  if (format === 'xlsx') {
    const { xlsxGrid } = await import('./xlsx.js');
    return xlsxGrid(source, knows, options);
  }
  const delimiters = format === 'tsv' ? ['\t', ',', ';'] : [',', ';', '\t', '|'];
  return csvGrid(source, knows, delimiters, options.encoding);
}

/** The rows of a file, a batch at a time. */
export async function* readRecords(object: CheckedObject, source: Source, options: ReadOptions): Batches {
  assertKnownNames(options);
  const headers = new Headers(object, options.mapping);
  const format = chooseFormat(
    source.name,
    ROW_FORMATS,
    'Save it as one of those, or pass --type.',
    options.format,
  );
  if (format === 'json' || format === 'jsonl') {
    yield* fromItems((format === 'json' ? jsonItems : jsonLines)(source, options.encoding), headers, options);
    return;
  }
  const grid = await openGrid(source, format, headers, options);
  yield* fromGrid(source.name, grid, headers, options);
}

/** Rows that a program gives, read as those of a JSON file are. */
export function readRows(
  object: CheckedObject,
  rows: Iterable<unknown> | AsyncIterable<unknown>,
  options: ReadOptions,
): Batches {
  assertKnownNames(options);
  async function* batches(): AsyncGenerator<Item[]> {
    const batch: Item[] = [];
    for await (const value of rows) {
      batch.push({ value });
      if (batch.length === ROWS_PER_BATCH) yield batch.splice(0);
    }
    yield batch;
  }
  return fromItems(batches(), new Headers(object, options.mapping), options);
}
