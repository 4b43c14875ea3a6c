import type { FieldDefinition } from '../schema/field.js';
import { formatDecimal, parseDecimal } from '../schema/decimal.js';
import { Refusal } from '../schema/row.js';
import { show } from '../schema/wording.js';

export interface NumberStyle {
  readonly decimal?: '.' | ',';
  /** Set for a file whose separator suggests a locale in which 1.234 is over a thousand. */
  readonly pointMayGroup?: boolean;
}

const WHOLE = /^-?\d{1,15}$/;
const PLAIN = /^-?\d+\.\d\d?$/;
const SPELLED = /^([+-]?)([\d.,' ]*\d\.?)(e[+-]?\d+)?$/i;
/** A sign between digits is a decimal mark, as in 5$00, and ¢ is a hundredth, so neither can just be dropped. */
const CURRENCY_SIGN = /(?<!\d ?) ?(?!¢)\p{Sc} ?| ?(?!¢)\p{Sc}(?! ?\d) ?/u;
/** Normalizing would make 102 of 10². */
const RAISED_OR_CIRCLED_DIGIT = /\p{No}/u;
const THOUSANDS = /^[1-9]\d{0,2}[.,]\d{3}$/;

/** The digits of a whole part, if it has no group marks or has them in the right places. */
function ungrouped(whole: string): string | undefined {
  const grouped =
    /^[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*$/.test(whole) || /^[1-9]\d?(,\d\d)+,\d{3}$/.test(whole);
  if (grouped) return whole.replace(/\D/g, '');
  return /^\d*$/.test(whole) ? whole : undefined;
}

/** A number without its unit, and with any minus in front: `(12)` and `12-` are how accounts write `-12`. */
function normalize(cell: string, type: FieldDefinition['type']): { text: string; isPercent: boolean } {
  let text = cell.normalize('NFKC').replaceAll('−', '-').replaceAll('’', "'");
  const isPercent = type === 'percent' && text.endsWith('%');
  if (isPercent) text = text.slice(0, -1);
  if (type === 'currency') text = text.replace(CURRENCY_SIGN, '');
  text = text.trim().replace(/^\((.*)\)$/, '-$1');
  return { text: text.replace(/^([\d.,]+)-$/, '-$1'), isPercent };
}

/** Whether the one mark in digits such as 1,234 could as well be a group mark as a decimal one. */
function isAmbiguous(digits: string, { type, scale = 2 }: FieldDefinition, style: NumberStyle): boolean {
  if (style.decimal || !THOUSANDS.test(digits)) return false;
  return digits.includes(',') || style.pointMayGroup === true || (type === 'currency' && scale < 3);
}

/** The last point or comma is the decimal mark, unless it occurs more than once. */
function guessDecimalMark(digits: string): string | undefined {
  const last = /[.,](?=[^.,]*$)/.exec(digits)?.[0];
  return last && digits.split(last).length === 2 ? last : undefined;
}

/** Digits as `whole.fraction`, or undefined if their marks are out of place. */
function toPlainDigits(digits: string, mark: string | undefined): string | undefined {
  const [before, fraction = '', ...extra] = mark ? digits.split(mark) : [digits];
  const whole = ungrouped(before!);
  return whole === undefined || extra.length > 0 || /\D/.test(fraction) ? undefined : `${whole}.${fraction}`;
}

/** Reads a number as people write it. What is not one is given back, for the field's own check to refuse. */
export function numberCell(cell: string, field: FieldDefinition, style: NumberStyle): unknown {
  if (WHOLE.test(cell)) return Number(cell);
  if (style.decimal !== ',' && PLAIN.test(cell)) return cell;
  if (RAISED_OR_CIRCLED_DIGIT.test(cell)) return cell;
  const { text, isPercent } = normalize(cell, field.type);
  const [, sign, digits, exponent = ''] = SPELLED.exec(text) ?? [];
  if (digits === undefined) return cell;

  if (!exponent && isAmbiguous(digits, field, style)) {
    const [whole, fraction] = digits.split(/[.,]/);
    const reason = `holds ${show(cell)}, which may be ${whole}${fraction} or ${whole}.${fraction}. Pass --decimal . or --decimal , to name the decimal mark.`;
    return new Refusal('ambiguous_number', reason);
  }
  const plainDigits = toPlainDigits(digits, style.decimal ?? guessDecimalMark(digits));
  if (plainDigits === undefined) {
    const withMark = style.decimal ? ` with "${style.decimal}" as its decimal mark` : '';
    return new Refusal('invalid_number', `must be a number${withMark}, not ${show(cell)}.`);
  }
  const plain = `${sign}${plainDigits}${exponent}`;
  // A percent field that goes up to 1 holds fractions.
  const asFraction = isPercent && field.max !== undefined && field.max <= 1 && parseDecimal(`${plain}e-2`);
  return asFraction ? formatDecimal(asFraction) : plain;
}
