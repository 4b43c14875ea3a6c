import { buffer } from 'node:stream/consumers';
import { Readable } from 'node:stream';
import readWorkbook from 'read-excel-file/universal';
import { messageOf } from '../schema/errors.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { WallTime } from './cells.js';
import { findHeader, type Grid, type GridRow } from './csv.js';
import { exactNumber } from './json.js';
import { FileError, type Source } from './source.js';
import { readableCopy, shownNumber } from './xlsx-copy.js';

const parseNumber = (text: string): number | string =>
  /^-?\d+$/.test(text) ? exactNumber(text) : shownNumber(Number(text));

/** A time is a fraction of a day, which the reader rounds down, so 14:30 can come as 14:29:59.999. */
const wallTime = (ms: number): WallTime => new WallTime((ms + 1) % 1000 === 0 ? ms + 1 : ms);

const toCell = (value: unknown): unknown =>
  value instanceof Date ? wallTime(value.getTime()) : (value ?? '');

async function readSheets(source: Source): Promise<{ name: string; rows: GridRow[] }[]> {
  try {
    const packed = await buffer(Readable.from(source.bytes()));
    const workbook = await readWorkbook(readableCopy(source.name, packed), { parseNumber, trim: false });
    return workbook.map(({ sheet, data }) => ({
      name: sheet,
      rows: data.map((cells, i) => ({ cells: cells.map(toCell), line: i + 1 })),
    }));
  } catch (error) {
    if (error instanceof FileError) throw error;
    const reason = `it is not an xlsx workbook that can be read (${messageOf(error)}). Does it have a password?`;
    throw new FileError(source.name, reason);
  }
}

/** Opens the worksheet that is named, or else the only one that has a header. */
export async function xlsxGrid(
  source: Source,
  knows: (cell: unknown) => boolean,
  wanted?: string,
): Promise<Grid> {
  const sheets = (await readSheets(source)).map((sheet) => ({ ...sheet, ...findHeader(sheet.rows, knows) }));
  const names = (list: typeof sheets): string[] => list.map(({ name }) => name);
  const candidates = sheets.filter(({ name, score }) => (wanted === undefined ? score > 0 : name === wanted));
  if (candidates.length > 1) {
    throw new FileError(
      source.name,
      `several sheets have a header: ${formatList(names(candidates))}. Pass --sheet.`,
    );
  }
  const [sheet] = candidates;
  if (!sheet && wanted !== undefined) {
    throw new FileError(source.name, `it has no sheet ${show(wanted)}.${didYouMean(wanted, names(sheets))}`);
  }
  return { headerLine: sheet?.line, rows: [(sheet ?? sheets[0])?.rows ?? []] };
}
