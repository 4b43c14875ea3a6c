import { format, getFormatFromId, getFormatInfo, isValidFormat, tokenize } from 'numfmt';

/**
 * What a format makes of a number. A `code` is digits among zeros or text, such as `00000-0000`. A `percent` is
 * multiplied by 100, and a `percentSign` is only followed by the sign. An `amount` is no more than its number.
 */
export type Meaning =
  'amount' | 'code' | 'percent' | 'percentSign' | 'date' | 'datetime' | 'time' | 'duration';

type Token = ReturnType<typeof tokenize>[number];

const LONGEST_CODE = 1000;
/** Built-in formats that are dates in Japanese, Korean or Thai workbooks, and that the library has as others. */
const REGIONAL_DATES = new Set([34, 35, 71, 81]);
const AMOUNT_TOKENS = new Set(['GENERAL', 'TEXT', 'GROUP', 'SCALE', 'EXP', 'QMARK']);
const LITERAL_TOKENS = new Set(['STRING', 'ESCAPED']);

export function builtInFormat(id: number): string {
  return REGIONAL_DATES.has(id) ? 'yyyy-mm-dd' : getFormatFromId(id) || 'General';
}

const toCode = (tokens: readonly Token[]): string => tokens.map(({ raw }) => raw).join('');

function splitSections(code: string): Token[][] {
  const sections: Token[][] = [[]];
  for (const token of tokenize(code)) {
    if (token.type === 'BREAK') sections.push([]);
    else sections.at(-1)!.push(token);
  }
  // A section for text says nothing of numbers.
  return sections.filter((tokens, i) => i === 0 || tokens.every(({ type }) => type !== 'TEXT'));
}

function findMeaning(section: readonly Token[]): Meaning {
  const tokens = section.filter(({ type }) => type !== 'CONDITION');
  if (tokens.length === 0) return 'amount';
  if (tokens.some(({ type }) => type === 'DURATION')) return 'duration';
  if (tokens.some(({ type }) => type === 'PERCENT')) return 'percent';
  const { type: kind } = getFormatInfo(toCode(tokens));
  if (kind === 'date' || kind === 'datetime' || kind === 'time') return kind;
  if (tokens.some(({ type, value }) => LITERAL_TOKENS.has(type) && String(value).trim() === '%'))
    return 'percentSign';
  return kind === 'currency' || tokens.some(({ type }) => AMOUNT_TOKENS.has(type)) ? 'amount' : 'code';
}

/** A number format. Each of its sections is for other numbers, and may give them another meaning. */
export class NumberFormat {
  private readonly meanings: readonly Meaning[];
  /** A format with the same conditions, in which each section shows only its own number. */
  private readonly sectionFinder: string;
  /** The first letter of each part of a date or a time. */
  private readonly timeUnits: ReadonlySet<string>;

  constructor(private readonly code: string) {
    const isReadable = code.length <= LONGEST_CODE && isValidFormat(code);
    const sections = splitSections(isReadable ? code : 'General');
    this.meanings = sections.map(findMeaning);
    const timeTokens = sections.flat().filter(({ type }) => type === 'DATETIME');
    this.timeUnits = new Set(timeTokens.map(({ raw }) => raw.charAt(0).toLowerCase()));
    this.sectionFinder = sections
      .map((tokens, i) => `${toCode(tokens.filter(({ type }) => type === 'CONDITION'))}"${i}"`)
      .join(';');
  }

  meaningFor(value: number): Meaning {
    if (this.meanings.length === 1) return this.meanings[0]!;
    const section = /\d/.exec(format(this.sectionFinder, value))?.[0];
    return this.meanings[Number(section)] ?? 'amount';
  }

  /** Whether it has a place for the year, or for the hour. */
  shows(unit: 'y' | 'h'): boolean {
    return this.timeUnits.has(unit);
  }

  show(value: number): string {
    return format(this.code, value, { nbsp: false }).trim();
  }
}
