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
function meaningfulStyles(xml: string): (((value: string) => string) | undefined)[] {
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
    return /^00+$/.test(code)
      ? (value) => (/^\d+$/.test(value) ? value.padStart(code.length, '0') : value)
      : undefined;
  });
}

function cellCount(xml: string): number {
  let [height, width] = [0, 1];
  for (const [, letters = '', digits] of xml.matchAll(/\sr\s*=\s*["']([A-Z]*)([^"']*)["']/g)) {
    height = Math.max(height, Number(digits));
    width = Math.max(
      width,
      [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0),
    );
  }
  return height * width;
}

/**
 * A copy of a workbook for the reader, which holds all of it in memory, takes `#N/A` for a blank and ignores
 * number formats. The copy is within the limits, and has such cells as the text that they show.
 */
export function readableCopy(name: string, packed: Uint8Array): ArrayBuffer {
  let [unpacked, cells] = [0, 0];
  const files = unzipSync(packed, {
    filter({ name: path, originalSize }) {
      if (!/\.(xml|rels)$/.test(path)) return false;
      if ((unpacked += originalSize) > MOST_UNPACKED)
        throw new FileError(name, `it unpacks to over 100 MB. ${SAVE_AS_CSV}`);
      return true;
    },
  });
  const styles = meaningfulStyles(
    strFromU8(Object.entries(files).find(([path]) => path.endsWith('styles.xml'))?.[1] ?? new Uint8Array()),
  );
  const rewrite = (
    cell: string,
    open: string,
    attributes: string,
    content: string,
    close: string,
  ): string => {
    const [type = 'n', style] = [/\st="(\w+)"/.exec(attributes)?.[1], /\ss="(\d+)"/.exec(attributes)?.[1]];
    if (type === 'n' && /<(\w+:)?f\b/.test(content) && !VALUE.test(content)) {
      throw new FileError(
        name,
        `the formula in ${attribute(attributes, 'r')} has no stored value. Open the file in a spreadsheet, and save it.`,
      );
    }
    const show = type === 'n' ? styles[Number(style)] : undefined;
    if (type !== 'e' && !show) return cell;
    const shown = show
      ? content.replace(VALUE, (_, tag: string, value: string) => tag + show(value))
      : content;
    return `${open}${attributes.replace(/\st="\w+"/, '')} t="str">${shown}${close}`;
  };
  for (const [path, bytes] of Object.entries(files)) {
    const xml = strFromU8(bytes);
    if (xml.includes('date1904="true"'))
      files[path] = strToU8(xml.replace('date1904="true"', 'date1904="1"'));
    if (!/<(\w+:)?sheetData/.test(xml)) continue;
    if (!((cells += cellCount(xml)) <= MOST_CELLS))
      throw new FileError(name, `it spans over 10 million cells. ${SAVE_AS_CSV}`);
    files[path] = strToU8(xml.replace(CELL, rewrite));
  }
  return zipSync(files, { level: 0 }).buffer;
}
