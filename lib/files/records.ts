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

const isEmpty = (cell: unknown): boolean => typeof cell === 'string' && cell.trim() === '';

const filled = ({ cells }: GridRow): number => cells.filter((cell) => !isEmpty(cell)).length;

/** Reads a cell into a record, or gives its problem. */
function put(data: Row, field: string, read: CellReader, cell: unknown): Problem | undefined {
  const value = read(cell);
  if (value instanceof Refusal) return { field, code: value.code, message: `${field} ${value.reason}` };
  if (value !== undefined) data[field] = value;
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
  const faults = destinations.flatMap((to, i) => {
    if (typeof to !== 'string') return to ? [to.message] : [];
    const first = destinations.indexOf(to);
    return first === i
      ? []
      : [
          `The columns ${show(header[first])} and ${show(header[i])} are both ${to}. Rename one, or leave it out with --map.`,
        ];
  });
  if (faults.length > 0) throw new FileError(name, faults.join(' '), { line, column: 1 });
  return { header, fields: destinations as (string | null)[], delimiter };
}

async function* fromGrid(
  name: string,
  { rows, headerLine, delimiter }: Grid,
  headers: Headers,
  options: ReadOptions,
): Batches {
  const style: CellStyle = { ...options, pointMayGroup: delimiter === ';' };
  let sheet: Sheet | undefined;
  let widest: GridRow | undefined;
  let readers: CellReader[] = [];
  let tidy = (cell: unknown): unknown => cell;
  const read = ({ cells, line }: GridRow): ReadRow => {
    const data: Row = {};
    let problems: Problem[] | undefined;
    for (let i = 0; i < cells.length; i++) {
      const field = sheet!.fields[i];
      let problem = field ? put(data, field, readers[i]!, tidy(cells[i])) : undefined;
      if (!field && isEmpty(sheet!.header[i] ?? '') && !isEmpty(cells[i])) {
        const message = `Column ${i + 1} holds ${show(cells[i])} and has no header. Does a cell need quotes around a separator?`;
        problem = { field: '_record', code: 'extra_cell', message };
      }
      if (problem) (problems ??= []).push(problem);
    }
    const stray = strayRow(cells, sheet!);
    return {
      data,
      problems: stray ? [{ field: '_record', code: 'not_a_record', message: stray }] : problems,
      line,
      raw: cells,
      sheet,
    };
  };

  for await (const batch of rows) {
    const found: ReadRow[] = [];
    for (const row of batch) {
      if (row.line < (headerLine ?? 0) && filled(row) > Math.max(1, widest ? filled(widest) : 0))
        widest = row;
      if (row.line < (headerLine ?? 0) || row.cells.every(isEmpty)) continue;
      if (sheet) {
        found.push(read(row));
        continue;
      }
      // A title is narrower than the header. A row that is not may be the header, with a data row taken for it.
      const isDoubtful =
        widest &&
        filled(widest) >= filled(row) &&
        (filled(row) < 2 || row.cells.some((cell) => !isEmpty(cell) && !headers.knows(cell)));
      if (headerLine === undefined || isDoubtful) {
        const reason = `no row is a header that names a field (${formatList([...headers.fields.keys()])}). Add one, or pass --map "COLUMN=FIELD".`;
        throw new FileError(name, reason, { line: (widest ?? row).line, column: 1 });
      }
      sheet = startSheet(name, row, headers, delimiter);
      readers = sheet.fields.map((field) => cellReader(headers.fields.get(field ?? ''), style));
      // A report of refused rows puts an apostrophe before what a spreadsheet would take for a formula.
      const isReport = sheet.header.includes(REPORT_COLUMNS[1]!);
      if (isReport)
        tidy = (cell) => (typeof cell === 'string' ? cell.replace(/^'(?=[=+\-@\t\r])/, '') : cell);
    }
    yield found;
  }
  if (!sheet) throw new FileError(name, 'it is empty.');
}

async function* fromItems(
  batches: AsyncIterable<Item[]> | Iterable<Item[]>,
  headers: Headers,
  options: ReadOptions,
): Batches {
  const columns = new Map<string, [Destination, CellReader]>();
  const columnFor = (key: string): [Destination, CellReader] => {
    const to = headers.destination(key);
    if (columns.size > 1000) columns.clear();
    return columns
      .set(key, [
        to,
        cellReader(typeof to === 'string' ? headers.fields.get(to) : undefined, { ...options, typed: true }),
      ])
      .get(key)!;
  };
  const read = ({ value, line, fault }: Item): ReadRow => {
    const data: Row = {};
    if (!isRow(value)) {
      const message = fault
        ? `The line cannot be read: ${fault}`
        : `A record must be an object of field values, not ${show(value)}.`;
      return {
        data,
        line,
        raw: value,
        problems: [{ field: '_record', code: fault ? 'invalid_json' : 'invalid_type', message }],
      };
    }
    let problems: Problem[] | undefined;
    for (const key of Object.keys(value)) {
      const [to, reader] = columns.get(key) ?? columnFor(key);
      const twice = typeof to === 'string' &&
        Object.hasOwn(data, to) && { field: to, code: 'duplicate_field', message: `${to} is given twice.` };
      const problem = typeof to === 'string' ? twice || put(data, to, reader, value[key]) : to;
      if (problem) (problems ??= []).push(problem);
    }
    return { data, problems, line, raw: value };
  };
  for await (const batch of batches) yield batch.map(read);
}

/** The rows of a file, a batch at a time. */
export async function* readRecords(object: CheckedObject, source: Source, options: ReadOptions): Batches {
  assertKnownNames(options);
  const headers = new Headers(object, options.mapping);
  const knows = (cell: unknown): boolean => headers.knows(cell);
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
  const grid =
    format === 'xlsx'
      ? await (await import('./xlsx.js')).xlsxGrid(source, knows, options.sheet)
      : await csvGrid(
          source,
          knows,
          format === 'tsv' ? ['\t', ',', ';'] : [',', ';', '\t', '|'],
          options.encoding,
        );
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
    for await (const value of rows) if (batch.push({ value }) === 500) yield batch.splice(0);
    yield batch;
  }
  return fromItems(batches(), new Headers(object, options.mapping), options);
}
