import type { StoredField } from '../schema/object.js';
import { Refusal } from '../schema/row.js';
import { FormattedCell } from './formatted-cell.js';
import { exactNumber } from './json.js';
import { NumberFormat } from './xlsx-formats.js';
import { nameCell, type StoredCell } from './xlsx-sheet.js';
import { unescapeText } from './xlsx-strings.js';
import { TimeCell, toDays } from './xlsx-times.js';
import type { Workbook } from './xlsx-workbook.js';

const ISO_DATETIME = new NumberFormat('yyyy-mm-dd hh:mm:ss');

/** A spreadsheet shows 15 digits of a fraction. */
const roundAsShown = (value: number): number => Number(value.toPrecision(15));

/** A whole number may be an id, so it keeps its digits, even where Java has written it with an exponent. */
function parseStoredNumber(text: string): number | string {
  if (/^-?\d+$/.test(text)) return exactNumber(text);
  const stored = Number(text);
  return Number.isSafeInteger(stored) ? stored : roundAsShown(stored);
}

const takesNumber = (field?: StoredField): boolean => field?.kind === 'number' || field?.kind === 'decimal';

/** A cell that refuses its row, unless its column is left out. */
export class RefusedCell extends FormattedCell {
  constructor(
    private readonly shown: string,
    private readonly refusal: Refusal,
  ) {
    super();
  }

  valueFor(): Refusal {
    return this.refusal;
  }

  override toString(): string {
    return this.shown;
  }
}

/** A number that is shown among zeros or text, such as a postcode. */
class CodeCell extends FormattedCell {
  constructor(
    private readonly value: number,
    private readonly format: NumberFormat,
  ) {
    super();
  }

  valueFor(field?: StoredField): unknown {
    const { value } = this;
    if (takesNumber(field) || value < 0) return value;
    const shown = this.format.show(value);
    const shownDigits = shown.replace(/\D/g, '');
    const digits = String(value).replace(/^[0.]+|\./g, '');
    // A format may show a word in place of the number. One that rounds it would lose data.
    const isWord = shownDigits === '' && /\p{L}/u.test(shown);
    if (isWord || (shownDigits !== '' && shownDigits.includes(digits))) return shown;
    return value;
  }
}

/** A number that is followed by a percent sign, and is not multiplied for it. */
class PercentSignCell extends FormattedCell {
  constructor(
    private readonly value: number,
    private readonly shown: string,
  ) {
    super();
  }

  valueFor(field?: StoredField): unknown {
    return takesNumber(field) && field!.definition.type !== 'percent' ? this.value : this.shown;
  }
}

/** Turns what a workbook stores into what a person sees there. */
export class CellValues {
  private readonly formats = new Map<string, NumberFormat>();

  constructor(
    private readonly workbook: Workbook,
    private readonly decimalMark: '.' | ',' = '.',
  ) {}

  read(cell: StoredCell, line: number): unknown {
    const { type, value = '' } = cell;
    if (this.lacksResult(cell)) {
      const reason = `cannot be read: the formula in ${nameCell(line, cell.column)} has no stored value. Open the file in a spreadsheet, and save it.`;
      return new RefusedCell('=?', new Refusal('invalid_type', reason));
    }
    if (value === '') return '';
    switch (type) {
      case 's':
        return this.workbook.sharedString(Number(value));
      case 'str':
        return unescapeText(value);
      case 'b':
        return /^\s*(1|true)\s*$/i.test(value);
      case 'd':
        return this.readIsoDate(value, this.findFormat(cell));
      case 'n':
        return this.readNumber(value.trim(), this.findFormat(cell));
      default:
        // This is an inline string, or an error such as #N/A.
        return value;
    }
  }

  private lacksResult({ hasFormula, type, value }: StoredCell): boolean {
    if (!hasFormula) return false;
    if (value === undefined) return true;
    // A program that cannot calculate stores nothing, or 0, and asks for the workbook to be calculated on opening.
    return type === 'n' && (value === '' || (value === '0' && this.workbook.awaitsCalculation));
  }

  private findFormat({ style }: StoredCell): NumberFormat {
    const code = this.workbook.formatCodes[style] ?? 'General';
    if (!this.formats.has(code)) this.formats.set(code, new NumberFormat(code));
    return this.formats.get(code)!;
  }

  private readIsoDate(text: string, format: NumberFormat): unknown {
    const [, day, clock = 'T00:00'] = /^(\d{4}-\d\d-\d\d)(T[\d:.]+)?Z?$/.exec(text) ?? [];
    const days = toDays(Date.parse(`${day}${clock}Z`), this.workbook.countsFrom1904);
    if (!day || Number.isNaN(days)) return text;
    const isTimeFormat = ['date', 'datetime', 'time', 'duration'].includes(format.meaningFor(days));
    return this.readNumber(String(days), isTimeFormat ? format : ISO_DATETIME);
  }

  private readNumber(text: string, format: NumberFormat): unknown {
    const stored = Number(text);
    if (text === '' || !Number.isFinite(stored)) return text;
    const value = parseStoredNumber(text);
    if (typeof value === 'string') return value;
    const meaning = format.meaningFor(value);
    switch (meaning) {
      case 'amount':
        return value;
      case 'code':
        return new CodeCell(value, format);
      case 'percent':
        return this.writePercent(roundAsShown(value * 100));
      case 'percentSign':
        return new PercentSignCell(value, this.writePercent(value));
      default:
        return new TimeCell(stored, meaning, format, this.workbook.countsFrom1904);
    }
  }

  /** It will be read as text is, so it needs the decimal mark that text is read with. */
  private writePercent(value: number): string {
    return `${value}%`.replace('.', this.decimalMark);
  }
}
