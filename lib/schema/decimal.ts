/** A decimal number as digits, with no leading zeros in `whole` and no trailing zeros in `fraction`. */
export interface Decimal {
  negative: boolean;
  whole: string;
  fraction: string;
}

const DECIMAL = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$/;
const LONGEST = 1000;

/** Reads a number, or its text, without passing through a float. */
export function parseDecimal(value: string | number | bigint): Decimal | undefined {
  const text = String(value).trim();
  const match = text.length > LONGEST ? null : DECIMAL.exec(text);
  if (!match) return undefined;
  const [, sign, before = '', after = '', exponent = '0'] = match;
  if (before === '' && after === '') return undefined;
  const point = before.length + Number(exponent);
  const digits = '0'.repeat(Math.max(0, -point)) + (before + after).padEnd(point, '0');
  const whole = digits.slice(0, Math.max(0, point)).replace(/^0+/, '');
  const fraction = digits.slice(Math.max(0, point)).replace(/0+$/, '');
  return { negative: sign === '-' && whole + fraction !== '', whole, fraction };
}

/** The one spelling of a decimal: no exponent, and at least `scale` places. */
export function formatDecimal({ negative, whole, fraction }: Decimal, scale = 0): string {
  const places = fraction.padEnd(scale, '0');
  return `${negative ? '-' : ''}${whole || '0'}${places === '' ? '' : `.${places}`}`;
}

/** The float that reads back as this very decimal, if there is one. */
export function toExactNumber(decimal: Decimal): number | undefined {
  const text = formatDecimal(decimal);
  const back = parseDecimal(Number(text));
  return back && formatDecimal(back) === text ? Number(text) : undefined;
}

export function addDecimals(a: Decimal, b: Decimal): Decimal {
  const places = Math.max(a.fraction.length, b.fraction.length);
  const scaled = (d: Decimal): bigint =>
    BigInt(`${d.negative ? '-' : ''}0${d.whole}${d.fraction.padEnd(places, '0')}`);
  return parseDecimal(`${scaled(a) + scaled(b)}e-${places}`)!;
}

export const isBelow = (a: Decimal, b: Decimal): boolean =>
  addDecimals(a, { ...b, negative: !b.negative }).negative;
