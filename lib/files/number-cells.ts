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
const THOUSANDS = /^[1-9]\d{0,2}[.,]\d{3}$/;

/** The digits of a whole part, if it has no group marks or has them in the right places. */
function ungrouped(whole: string): string | undefined {
  const grouped =
    /^[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*$/.test(whole) || /^[1-9]\d?(,\d\d)+,\d{3}$/.test(whole);
  return grouped ? whole.replace(/\D/g, '') : /^\d*$/.test(whole) ? whole : undefined;
}

/** Reads a number as people write it. What is not one is given back, for the field's own check to refuse. */
export function numberCell(
  cell: string,
  { type, max, scale = 2 }: FieldDefinition,
  style: NumberStyle,
): unknown {
  if (WHOLE.test(cell)) return Number(cell);
  if (style.decimal !== ',' && PLAIN.test(cell)) return cell;
  let text = cell.normalize('NFKC').replaceAll('−', '-').replaceAll('’', "'");
  const isPercent = type === 'percent' && text.endsWith('%');
  if (isPercent) text = text.slice(0, -1);
  if (type === 'currency') text = text.replace(/ ?\p{Sc} ?/u, '');
  const [, sign, digits, exponent = ''] =
    SPELLED.exec(
      text
        .trim()
        .replace(/^\((.*)\)$/, '-$1')
        .replace(/^([\d.,]+)-$/, '-$1'),
    ) ?? [];
  if (digits === undefined) return cell;

  const last = /[.,](?=[^.,]*$)/.exec(digits)?.[0];
  if (
    !style.decimal &&
    THOUSANDS.test(digits) &&
    !exponent &&
    (last === ',' || style.pointMayGroup || (type === 'currency' && scale < 3))
  ) {
    const [whole, fraction] = digits.split(last!);
    const reason = `holds ${show(cell)}, which may be ${whole}${fraction} or ${whole}.${fraction}. Pass --decimal . or --decimal , to name the decimal mark.`;
    return new Refusal('ambiguous_number', reason);
  }
  const mark = style.decimal ?? (last && digits.split(last).length === 2 ? last : undefined);
  const [before, fraction = '', ...extra] = mark ? digits.split(mark) : [digits];
  const whole = ungrouped(before!);
  if (whole === undefined || extra.length > 0 || /\D/.test(fraction)) {
    return new Refusal(
      'invalid_number',
      `must be a number${style.decimal ? ` with "${style.decimal}" as its decimal mark` : ''}, not ${show(cell)}.`,
    );
  }
  const plain = `${sign}${whole}.${fraction}${exponent}`;
  // A percent field that goes up to 1 holds fractions.
  const asFraction = isPercent && max !== undefined && max <= 1 && parseDecimal(`${plain}e-2`);
  return asFraction ? formatDecimal(asFraction) : plain;
}
