import { LONGEST_SHEET_ROW, parseXml, WorkbookTooLarge } from './xlsx-xml.js';

/** `_x000D_` stands for a character that XML cannot hold. Line breaks become `\n`, as in CSV. */
export function unescapeText(text: string): string {
  if (!text.includes('_x') && !text.includes('\r')) return text;
  return text
    .replace(/\r\n?/g, '\n')
    .replace(/_x([\dA-Fa-f]{4})_/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)))
    .replace(/\r\n?/g, '\n');
}

/** Joins the runs of a string. A phonetic run is a reading aid above the text, and no part of it. */
export class RichText {
  private joined = '';
  private run: string | undefined;
  private isPhonetic = false;

  open(name: string): void {
    if (name === 'rPh') this.isPhonetic = true;
    else if (name === 't' && !this.isPhonetic) this.run = '';
  }

  text(text: string): void {
    if (this.run === undefined) return;
    this.run += text;
    if (this.joined.length + this.run.length > LONGEST_SHEET_ROW)
      throw new WorkbookTooLarge('a row is over 10 MB.');
  }

  close(name: string): void {
    if (name === 'rPh') this.isPhonetic = false;
    if (name !== 't' || this.run === undefined) return;
    this.joined += unescapeText(this.run);
    this.run = undefined;
  }

  /** Gives the string, and starts the next. */
  take(): string {
    const { joined } = this;
    this.joined = '';
    return joined;
  }
}

export type SharedStrings = (index: number) => string;

/** The strings that cells name by number. They are kept as bytes, since millions of strings would fill the heap. */
export async function readSharedStrings(xml: Uint8Array): Promise<SharedStrings> {
  // No text is longer than its XML, and no entry is shorter than `<si/>`.
  const bytes = Buffer.alloc(xml.length);
  const starts = new Uint32Array(Math.ceil(xml.length / '<si/>'.length) + 1);
  const richText = new RichText();
  let count = 0;
  await parseXml(xml, {
    open: (name) => richText.open(name),
    text: (text) => richText.text(text),
    close(name) {
      if (name !== 'si') return richText.close(name);
      const start = starts[count]!;
      starts[++count] = start + bytes.write(richText.take(), start);
    },
  });
  return (index) => {
    if (!(index >= 0 && index < count)) throw new Error('a cell names a string that it does not have');
    return bytes.toString('utf8', starts[index], starts[index + 1]);
  };
}
