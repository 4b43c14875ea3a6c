import type { Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import { isRow, Refusal, type Row } from '../schema/row.js';
import { formatList, show } from '../schema/wording.js';
import { cellReader, type CellReader, type CellStyle } from './cells.js';
import { Headers, REPORT_COLUMNS, type Destination } from './columns.js';
import { csvGrid, type Grid, type GridRow } from './csv.js';
import { jsonItems, jsonLines, type Item } from './json-stream.js';
import { assertKnownNames, ROW_FORMATS, type ReadOptions } from './options.js';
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

/** What the rows of one sheet share. */
export interface Sheet {
  readonly header: readonly string[];
  /** The field of each column. */
  readonly fields: readonly (string | null)[];
  readonly delimiter: string | undefined;
}

type Batches = AsyncGenerator<ReadRow[]>;

const MOST_CACHED_KEYS = 1000;
/** A program's rows may be of any size, so few are held here. An import makes its own batches of them. */
const ROWS_PER_BATCH = 16;

const isEmpty = (cell: unknown): boolean => typeof cell === 'string' && cell.trim() === '';

const countFilled = ({ cells }: GridRow): number => cells.filter((cell) => !isEmpty(cell)).length;

/** Reads a cell into a record, or gives its problem. */
function put(data: Row, field: string, read: CellReader, cell: unknown): Problem | undefined {
  const value = read(cell);
  if (value instanceof Refusal) return { field, code: value.code, message: `${field} ${value.reason}` };
  if (value === undefined) return undefined;
  // Only a list can have a value already, from an earlier column.
  data[field] = Object.hasOwn(data, field) ? [...new Set([data[field] ?? [], value ?? []].flat())] : value;
  return undefined;
}

const TOTAL = /^(grand |sub-?)?totals?:?$/i;

/** Why a row under the header is not a record, though the schema might take it for one. */
function strayRow(cells: readonly unknown[], { header }: Sheet): string | undefined {
  if (cells.length === 1 && !isEmpty(header[1] ?? ''))
    return `The line ${show(cells[0])} has no separator, so it is not a row. Remove it, or give it all its cells.`;
  const first = cells.findIndex((cell) => !isEmpty(cell));
  const isTotal =
    TOTAL.test(String(cells[first])) &&
    cells.some(isEmpty) &&
    cells.every((cell, i) => i === first || !/\p{L}/u.test(String(cell)));
  return isTotal ? 'This looks like a row of totals, and not a record. Remove it.' : undefined;
}

function startSheet(name: string, { cells, line }: GridRow, headers: Headers, delimiter?: string): Sheet {
  const header = cells.map(String);
  const destinations = header.map((text) => (isEmpty(text) ? null : headers.destination(text)));
  const faults: string[] = [];
  for (const [i, to] of destinations.entries()) {
    if (to === null) continue;
    const first = destinations.indexOf(to);
    if (typeof to !== 'string') faults.push(to.message);
    else if (first !== i && !headers.isList(to)) {
      faults.push(
        `The columns ${show(header[first])} and ${show(header[i])} are both ${to}. Rename one, or leave it out with --map.`,
      );
    }
  }
  if (faults.length > 0) throw new FileError(name, faults.join(' '), { line, column: 1 });
  return { header, fields: destinations as (string | null)[], delimiter };
}

/** A report of refused rows puts an apostrophe before what a spreadsheet would take for a formula. */
function unescapeFormula(cell: unknown): unknown {
  return typeof cell === 'string' ? cell.replace(/^'(?=[=+\-@\t\r])/, '') : cell;
}

/** Makes the reader of the rows under a sheet's header. */
function createRowReader(sheet: Sheet, headers: Headers, options: ReadOptions): (row: GridRow) => ReadRow {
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

  return ({ cells, line }) => {
    const data: Row = {};
    let problems: Problem[] | undefined;
    for (let i = 0; i < cells.length; i++) {
      const problem = readCell(data, cells[i], i);
      if (problem) (problems ??= []).push(problem);
    }
    const stray = strayRow(cells, sheet);
    if (stray) problems = [{ field: '_record', code: 'not_a_record', message: stray }];
    return { data, problems, line, raw: cells, sheet };
  };
}

/** A title is narrower than the header. A row above that is as wide may be the real header, with a data row taken for it. */
function isDoubtfulHeader(row: GridRow, widestAbove: GridRow | undefined, headers: Headers): boolean {
  if (!widestAbove || countFilled(widestAbove) < countFilled(row)) return false;
  return countFilled(row) < 2 || row.cells.some((cell) => !isEmpty(cell) && !headers.knows(cell));
}

async function* fromGrid(
  name: string,
  { rows, headerLine, delimiter }: Grid,
  headers: Headers,
  options: ReadOptions,
): Batches {
  let read: ((row: GridRow) => ReadRow) | undefined;
  let widestAbove: GridRow | undefined;
  for await (const batch of rows) {
    const found: ReadRow[] = [];
    for (const row of batch) {
      if (row.cells.every(isEmpty)) continue;
      if (row.line < (headerLine ?? 0)) {
        if (countFilled(row) > (widestAbove ? countFilled(widestAbove) : 1)) widestAbove = row;
      } else if (read) {
        found.push(read(row));
      } else if (headerLine === undefined || isDoubtfulHeader(row, widestAbove, headers)) {
        const reason = `no row is a header that names a field (${formatList([...headers.fields.keys()])}). Add one, or pass --map "COLUMN=FIELD".`;
        throw new FileError(name, reason, { line: (widestAbove ?? row).line, column: 1 });
      } else {
        read = createRowReader(startSheet(name, row, headers, delimiter), headers, options);
      }
    }
    yield found;
  }
  if (!read) throw new FileError(name, 'it is empty.');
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
    return xlsxGrid(source, knows, options.sheet);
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
