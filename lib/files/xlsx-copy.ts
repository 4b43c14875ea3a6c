import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { FileError } from './source.js';

const MOST_UNPACKED = 100e6;
const MOST_CELLS = 10e6;
const SAVE_AS_CSV = 'Save it as CSV, which has no such limit.';
const CELL = /(<(?:\w+:)?c)(\s[^<>]*[^<>/])>(.*?)(<\/(?:\w+:)?c>)/gs;
const VALUE = /(<(?:\w+:)?v>)([^<]+)/;

const attribute = (tag: string, name: string): string | undefined =>
  new RegExp(`\\s${name}="([^"]*)"`).exec(tag)?.[1];

/** A spreadsheet shows 15 digits of a fraction. */
export const shownNumber = (value: number): number => Number(value.toPrecision(15));

/** For each cell style that changes what a number means, how it shows one: as a percentage, or with leading zeros. */
type NumberStyles = (((value: string) => string) | undefined)[];

function readNumberStyles(xml: string): NumberStyles {
  // These two formats are built in, so no workbook declares them.
  const codes = new Map([
    ['9', '%'],
    ['10', '%'],
  ]);
  for (const [tag] of xml.matchAll(/<(?:\w+:)?numFmt\s[^>]*/g))
    codes.set(attribute(tag, 'numFmtId')!, attribute(tag, 'formatCode') ?? '');
  const styles = /<(?:\w+:)?cellXfs.*?cellXfs>/s.exec(xml)?.[0].match(/<(?:\w+:)?xf\b[^>]*/g) ?? [];
  return styles.map((tag) => {
    const code = (codes.get(attribute(tag, 'numFmtId') ?? '') ?? '').replace(/&quot;.*?&quot;|\\./g, '');
    if (code.includes('%')) return (value) => `${shownNumber(Number(value) * 100)}%`;
    if (!/^00+$/.test(code)) return undefined;
    return (value) => (/^\d+$/.test(value) ? value.padStart(code.length, '0') : value);
  });
}

/** The number of a column such as `AB`. */
function toColumnNumber(letters: string): number {
  return [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0);
}

/** How many cells a sheet spans, empty ones included, since the reader makes them all. */
function countCells(xml: string): number {
  let height = 0;
  let width = 1;
  for (const [, letters = '', digits] of xml.matchAll(/\sr\s*=\s*["']([A-Z]*)([^"']*)["']/g)) {
    height = Math.max(height, Number(digits));
    width = Math.max(width, toColumnNumber(letters));
  }
  return height * width;
}

function unpackXml(name: string, packed: Uint8Array): Record<string, Uint8Array> {
  let unpacked = 0;
  return unzipSync(packed, {
    filter({ name: path, originalSize }) {
      if (!/\.(xml|rels)$/.test(path)) return false;
      unpacked += originalSize;
      if (unpacked > MOST_UNPACKED) throw new FileError(name, `it unpacks to over 100 MB. ${SAVE_AS_CSV}`);
      return true;
    },
  });
}

/** A sheet in which each error, and each number whose style matters, is the text that it shows. */
function rewriteCells(name: string, xml: string, styles: NumberStyles): string {
  return xml.replace(CELL, (cell, open: string, attributes: string, content: string, close: string) => {
    const type = /\st="(\w+)"/.exec(attributes)?.[1] ?? 'n';
    const style = /\ss="(\d+)"/.exec(attributes)?.[1];
    if (type === 'n' && /<(\w+:)?f\b/.test(content) && !VALUE.test(content)) {
      const reason = `the formula in ${attribute(attributes, 'r')} has no stored value. Open the file in a spreadsheet, and save it.`;
      throw new FileError(name, reason);
    }
    const show = type === 'n' ? styles[Number(style)] : undefined;
    if (type !== 'e' && !show) return cell;
    const shown = show
      ? content.replace(VALUE, (_, tag: string, value: string) => tag + show(value))
      : content;
    return `${open}${attributes.replace(/\st="\w+"/, '')} t="str">${shown}${close}`;
  });
}

/**
 * A copy of a workbook for the reader, which holds all of it in memory, takes `#N/A` for a blank and ignores
 * number formats. The copy is within the limits, and has such cells as the text that they show.
 */
export function readableCopy(name: string, packed: Uint8Array): ArrayBuffer {
  const files = unpackXml(name, packed);
  const stylesFile = Object.entries(files).find(([path]) => path.endsWith('styles.xml'))?.[1];
  const styles = stylesFile ? readNumberStyles(strFromU8(stylesFile)) : [];
  let cells = 0;
  for (const [path, bytes] of Object.entries(files)) {
    const xml = strFromU8(bytes);
    // The reader knows only one of the two spellings of this flag.
    if (xml.includes('date1904="true"'))
      files[path] = strToU8(xml.replace('date1904="true"', 'date1904="1"'));
    if (!/<(\w+:)?sheetData/.test(xml)) continue;
    cells += countCells(xml);
    if (Number.isNaN(cells) || cells > MOST_CELLS) {
      throw new FileError(name, `it spans over 10 million cells. ${SAVE_AS_CSV}`);
    }
    files[path] = strToU8(rewriteCells(name, xml, styles));
  }
  return zipSync(files, { level: 0 }).buffer;
}
