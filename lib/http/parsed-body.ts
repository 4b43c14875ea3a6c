// A body parser that runs before the handler, such as `express.json()`, reads every number as a double.
import { holdsDecimals } from '../rules/cel-decimals.js';
import { storedFields, type ObjectDefinition, type StoredField } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';

/** A double holds any decimal of this many digits. */
const SAFE_DIGITS = 15;
const LEAST_WITHOUT_CENTS = 10 ** (SAFE_DIGITS - 2);

export interface ParsedBody {
  readonly value: unknown;
  /** How many bytes longer the body was than its shortest spelling. Infinity if its length is not known. */
  readonly spareBytes: number;
}

/** The requests whose own text is gone, and whose body was spelt anew from what a parser made of it. */
export const parsedBodies = new WeakMap<Request, ParsedBody>();

const countDigits = (value: number): number =>
  String(value)
    .replace(/e.*|\D/g, '')
    .replace(/^0+/, '').length;

/** Whether a number that a parser gave may stand for another that the field would have told from it. */
export function mayBeRounded(value: number, spareBytes: number, field: StoredField | undefined): boolean {
  if (!Number.isFinite(value)) return true;
  const digits = countDigits(value);
  const mayHaveBeenLong = digits + spareBytes > SAFE_DIGITS;
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return mayHaveBeenLong;
  if (!field || !holdsDecimals(field)) return false;
  const { scale } = field.definition;
  // Where the scale leaves room for no more digits than a double has, each value that the field takes arrives whole.
  const fitsDouble = scale !== undefined && Math.abs(value) < 10 ** (SAFE_DIGITS - scale);
  if (fitsDouble || (scale === 0 && Number.isInteger(value))) return false;
  if (field.kind === 'decimal') return mayHaveBeenLong;
  // A field that holds doubles takes 0.1 + 0.2 as JavaScript sends it, but not an amount whose cents are in doubt.
  return digits > SAFE_DIGITS && (spareBytes > 0 || Math.abs(value) >= LEAST_WITHOUT_CENTS);
}

/** Each number in a value, with the key that it stands under. */
export function* listNumbers(value: unknown, key: string): Generator<[string, number]> {
  if (typeof value === 'number') yield [key, value];
  if (typeof value !== 'object' || value === null) return;
  for (const [name, item] of Object.entries(value))
    yield* listNumbers(item, Array.isArray(value) ? key : name);
}

/** Chooses the field by which to judge the number under a key. */
export type FieldFinder = (key: string) => StoredField | undefined;

export function findByName(object: ObjectDefinition): FieldFinder {
  let fields: ReadonlyMap<string, StoredField> | undefined;
  return (key) => (fields ??= storedFields(object)).get(key);
}

/** An import's columns may be mapped to any field, so one that names none is judged as the finest. */
export function findForImport(object: ObjectDefinition): FieldFinder {
  const fields = storedFields(object);
  const places = ({ definition }: StoredField): number => definition.scale ?? SAFE_DIGITS;
  const exact = [...fields.values()].filter(({ kind }) => kind === 'decimal');
  const [finest] = exact.sort((a, b) => places(b) - places(a));
  return (key) => fields.get(key) ?? finest;
}

/** Refuses a request in which a parser may have rounded a number. */
export function assertDigitsKept(request: Request, findField?: FieldFinder): void {
  const parsed = parsedBodies.get(request);
  if (!parsed) return;
  for (const [key, value] of listNumbers(parsed.value, 'The body')) {
    if (!mayBeRounded(value, parsed.spareBytes, findField?.(key))) continue;
    throw invalidInput(
      `${key} may have lost digits: a body parser read it as ${value} before Writegate could. ` +
        'Send it as a string, or mount Writegate before the body parser.',
    );
  }
}
