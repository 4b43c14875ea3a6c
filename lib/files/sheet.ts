import { show } from '../schema/wording.js';
import type { Headers } from './columns.js';
import type { GridRow } from './csv.js';
import { FileError } from './source.js';

/** What the rows of one sheet share. */
export interface Sheet {
  readonly header: readonly string[];
  /** The field of each column. */
  readonly fields: readonly (string | null)[];
  readonly delimiter: string | undefined;
}

export const isEmpty = (cell: unknown): boolean => typeof cell === 'string' && cell.trim() === '';

/** The cells that are not empty, as trimmed text. */
export function filledTexts(cells: readonly unknown[]): string[] {
  const texts: string[] = [];
  for (const cell of cells) {
    const text = typeof cell === 'string' ? cell.trim() : String(cell);
    if (text !== '') texts.push(text);
  }
  return texts;
}

/** Matches a header's cells to fields. One that fits none stops the file. */
export function startSheet(
  name: string,
  { cells, line }: GridRow,
  headers: Headers,
  delimiter?: string,
): Sheet {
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
