import { buffer } from 'node:stream/consumers';
import { Readable } from 'node:stream';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import readWorkbook from 'read-excel-file/universal';
import { messageOf } from '../schema/errors.js';
import { didYouMean, listOf, show } from '../schema/wording.js';
import { WallTime } from './cells.js';
import { findHeader, type Grid, type GridRow } from './csv.js';
import { FileError, type Source } from './source.js';

const MOST_UNPACKED = 100e6;
const MOST_CELLS = 10e6;
const SAVE_AS_CSV = 'Save it as CSV, which has no such limit.';

/** The reader holds a whole workbook, as rectangles, and takes `#N/A` for a blank. So it gets a checked copy. */
function checkedCopy(name: string, packed: Uint8Array): ArrayBuffer {
  let [unpacked, cells] = [0, 0];
  const files = unzipSync(packed, {
    filter({ name: path, originalSize }) {
      if (!/\.(xml|rels)$/.test(path)) return false;
      if ((unpacked += originalSize) > MOST_UNPACKED)
        throw new FileError(name, `it unpacks to over 100 MB. ${SAVE_AS_CSV}`);
      return true;
    },
  });
  for (const [path, bytes] of Object.entries(files)) {
    const xml = strFromU8(bytes);
    if (!xml.includes('sheetData')) continue;
    let [height, width] = [0, 1];
    for (const [, letters = '', digits] of xml.matchAll(/\sr\s*=\s*["']([A-Z]*)([^"']*)["']/g)) {
      height = Math.max(height, Number(digits));
      width = Math.max(
        width,
        [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0),
      );
    }
    if (!((cells += height * width) <= MOST_CELLS))
      throw new FileError(name, `it spans over 10 million cells. ${SAVE_AS_CSV}`);
    if (xml.includes(' t="e"')) files[path] = strToU8(xml.replace(/(<(?:\w+:)?c\s[^<>]*?t=)"e"/g, '$1"str"'));
  }
  return zipSync(files, { level: 0 }).buffer;
}

/** A spreadsheet shows, and keeps, 15 digits of a number. */
const parseNumber = (text: string): number => Number(Number(text).toPrecision(15));

/** Opens the worksheet that is named, or else the only one that has a header. */
export async function xlsxGrid(
  source: Source,
  knows: (cell: unknown) => boolean,
  wanted?: string,
): Promise<Grid> {
  let workbook;
  try {
    workbook = await readWorkbook(checkedCopy(source.name, await buffer(Readable.from(source.bytes()))), {
      parseNumber,
      trim: false,
    });
  } catch (error) {
    if (error instanceof FileError) throw error;
    throw new FileError(
      source.name,
      `it is not an xlsx workbook that can be read (${messageOf(error)}). Does it have a password?`,
    );
  }
  const sheets = workbook.map(({ sheet, data }) => {
    const cell = (value: unknown): unknown =>
      value instanceof Date ? new WallTime(value.getTime()) : (value ?? '');
    const rows = data.map((cells, i): GridRow => ({ cells: cells.map(cell), line: i + 1 }));
    return { name: sheet, rows, ...findHeader(rows, knows) };
  });
  const names = (list: typeof sheets): string[] => list.map(({ name }) => name);
  const [sheet, ...others] = sheets.filter(({ name, score }) =>
    wanted === undefined ? score > 0 : name === wanted,
  );
  if (others.length > 0)
    throw new FileError(
      source.name,
      `several sheets have a header: ${listOf(names([sheet!, ...others]))}. Pass --sheet.`,
    );
  if (!sheet && wanted !== undefined)
    throw new FileError(source.name, `it has no sheet ${show(wanted)}.${didYouMean(wanted, names(sheets))}`);
  return { headerLine: sheet?.line, rows: [(sheet ?? sheets[0])?.rows ?? []] };
}
