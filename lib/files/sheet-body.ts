import { fold } from './cells.js';
import type { Headers } from './columns.js';
import type { GridRow } from './csv.js';
import { isRuleLine } from './report-lines.js';
import { filledTexts, type Sheet } from './sheet.js';
import { FileError } from './source.js';
import { explainStray, StrayRows } from './stray-rows.js';

export const OTHER_HEADER =
  'a second header has other columns than the first. Split the file here, and load each part by itself.';

/** No title block or footer is longer, so rows that are held beyond this are records. */
const MOST_HELD = 50;

interface Setting {
  /** What messages call the file. */
  readonly name: string;
  readonly sheet: Sheet;
  readonly headers: Headers;
  /** The rows above the header that are not blank. */
  readonly titles: readonly GridRow[];
  readonly allRows: boolean;
  /** Gets the rows in their order, with the reason for each that is no record. */
  readonly emit: (row: GridRow, stray?: string) => void;
}

interface HeldRow {
  readonly row: GridRow;
  readonly texts: readonly string[];
  readonly followsBlank: boolean;
  stray: string | undefined;
}

const joinTexts = (texts: readonly string[]): string => texts.join('\n');

/**
 * Sorts the rows under a header into records and the rest. It passes over only what cannot be a record: blank
 * rows, and the header again with its titles and its underline. A narrow row is held until the next wide one,
 * since what follows shows whether it is a sparse record, a title or a footer.
 */
export class SheetBody {
  private readonly strays: StrayRows;
  private readonly titles: ReadonlySet<string>;
  private readonly titleStarts: ReadonlySet<string | undefined>;
  private readonly widestNarrowRow: number;
  /** The ways to write a column's name, in lower case. Folding a cell of every row would slow a large file. */
  private readonly columnNames: ReadonlySet<string>;
  private held: HeldRow[] = [];
  private lastRecord: GridRow | undefined;
  private followsBlank = false;
  private followsHeader = true;
  /** Set once a record has come after a blank row or with a lone cell, so that neither is a sign of a footer. */
  private hasLooseRecords = false;

  constructor(private readonly setting: Setting) {
    const { sheet, headers } = setting;
    const titles = setting.titles.map(({ cells }) => filledTexts(cells));
    this.strays = new StrayRows(sheet, headers);
    this.titles = new Set(titles.map(joinTexts));
    this.titleStarts = new Set(titles.map(([first]) => first));
    const widestTitle = Math.max(1, ...titles.map(({ length }) => length));
    this.widestNarrowRow = Math.min(widestTitle, this.strays.width - 1);
    const fieldNames = [...headers.fields.values()].flatMap(({ name, definition }) => [
      name,
      definition.label ?? '',
    ]);
    this.columnNames = new Set(
      filledTexts([...sheet.header, ...fieldNames]).map((text) => text.toLowerCase()),
    );
  }

  add(row: GridRow): void {
    const texts = filledTexts(this.strays.ownCells(row));
    if (texts.length === 0 && filledTexts(row.cells).length === 0) {
      this.followsBlank = true;
      return;
    }
    const { followsBlank, followsHeader } = this;
    this.followsBlank = false;
    this.followsHeader = false;
    if (followsHeader && isRuleLine(texts)) return;

    const isHeader = this.isHeaderAgain(row, texts);
    if (isHeader && this.strays.width > 1) {
      this.startPage();
      return;
    }
    if (this.setting.allRows) {
      this.setting.emit(row);
      return;
    }
    // In a file of one column, a record may well have the column's name.
    const stray = isHeader
      ? explainStray('the header again')
      : this.strays.explain(row, texts, this.lastRecord);
    if (stray || texts.length <= this.widestNarrowRow || this.titleStarts.has(texts[0])) {
      this.held.push({ row, texts, followsBlank, stray });
      if (this.held.length > MOST_HELD) this.release(this.held.shift()!);
      return;
    }
    if (this.held.length > 0) this.releaseAll();
    this.release({ row, texts, followsBlank, stray });
  }

  /** Gives out the rows that are still held, at the end of the file or of a page. */
  end(): void {
    this.markFooter();
    this.releaseAll();
  }

  private isHeaderAgain(row: GridRow, texts: readonly string[]): boolean {
    const [first = '', second = ''] = texts;
    if (!this.columnNames.has(first.toLowerCase()) && !this.columnNames.has(second.toLowerCase()))
      return false;
    const { name, sheet, headers, allRows } = this.setting;
    const cells = this.strays.ownCells(row).map(String);
    const isSameColumn = (text: string, i: number): boolean =>
      fold(text) === fold(sheet.header[i] ?? '') || headers.destination(text) === sheet.fields[i];
    if (texts.length === this.strays.width && cells.every(isSameColumn)) return true;

    // The rows under another header would be read into the wrong fields.
    const named = new Set(texts.filter((text) => headers.knows(text)).map(fold)).size;
    const isOtherHeader = named > 1 && named * 2 > new Set(texts).size;
    if (isOtherHeader && !allRows) throw new FileError(name, OTHER_HEADER, { line: row.line, column: 1 });
    return false;
  }

  /** As many rows as stood above the first header are titles here too. One with other words may be a record, so it is refused aloud. */
  private startPage(): void {
    const block = this.held.splice(Math.max(0, this.held.length - this.setting.titles.length));
    for (const title of block) {
      if (this.titles.has(joinTexts(title.texts))) continue;
      title.stray ??= explainStray('a title above the next header');
      this.held.push(title);
    }
    this.end();
    this.followsHeader = true;
  }

  /** Lone cells that a blank row sets off from the records are a footer, unless records here look like that too. */
  private markFooter(): void {
    const start = this.held.findIndex(({ followsBlank }) => followsBlank);
    if (start < 0 || !this.lastRecord) return;
    const footer = this.held.slice(start);
    const isLoose = this.hasLooseRecords || this.held.slice(0, start).some(({ stray }) => !stray);
    if (isLoose && !footer.some(({ stray }) => stray)) return;
    for (const line of footer) {
      if (line.texts.length === 1) line.stray ??= explainStray('a line of text under the rows');
    }
  }

  private releaseAll(): void {
    for (const row of this.held) this.release(row);
    this.held = [];
  }

  private release({ row, texts, followsBlank, stray }: HeldRow): void {
    const isTitle = this.titleStarts.has(texts[0]) && this.titles.has(joinTexts(texts));
    const reason = stray ?? (isTitle ? explainStray('the title again') : undefined);
    if (!reason) {
      this.hasLooseRecords ||= texts.length === 1 || (followsBlank && this.lastRecord !== undefined);
      this.lastRecord = row;
    }
    this.setting.emit(row, reason);
  }
}
