import { parseExactJson } from '../files/json.js';
import { WritegateError } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import { isRow, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { assertDigitsKept, type FieldFinder } from './parsed-body.js';

export const LARGEST_BODY = 1_000_000;
export const DEEPEST_BODY = 32;
const LARGEST_PAGE = 500;

export const readMediaType = ({ headers }: Request): string =>
  (headers.get('content-type') ?? '').split(';', 1)[0]!.trim().toLowerCase();

/** A request's body, of which no more is read than the limit. */
export async function readBytes(request: Request, limit: number): Promise<Uint8Array> {
  const tooLarge = (): WritegateError =>
    new WritegateError('BODY_TOO_LARGE', `The body is over ${limit / 1e6} MB.`);
  if (Number(request.headers.get('content-length')) > limit) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export const isDeeperThan = (value: unknown, depth: number): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (depth === 0 || Object.values(value).some((item) => isDeeperThan(item, depth - 1)));

/** A body that is a JSON object. None at all counts as an empty one. */
export async function readJson(
  request: Request,
  findField?: FieldFinder,
  limit = LARGEST_BODY,
): Promise<Row> {
  const bytes = await readBytes(request, limit);
  if (bytes.length === 0) return {};
  // Another site's form can send the other types with the user's cookies.
  if (readMediaType(request) !== 'application/json')
    throw new WritegateError('UNSUPPORTED_MEDIA_TYPE', 'Send the body as application/json.');
  let body: unknown;
  try {
    body = parseExactJson(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    throw invalidInput('The body is not valid JSON in UTF-8.');
  }
  if (!isRow(body)) throw invalidInput(`The body must be a JSON object, not ${show(body)}.`);
  if (isDeeperThan(body, DEEPEST_BODY))
    throw invalidInput(`The body is nested more than ${DEEPEST_BODY} deep.`);
  assertDigitsKept(request, findField);
  return body;
}

/** A key of a checked body that may not be left out. */
export function required<T>(value: T | undefined, key: string): T {
  if (value === undefined) throw invalidInput(`${key} is required.`);
  return value;
}

export function parsePageSize(text = '50'): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= LARGEST_PAGE) return Number(text);
  throw invalidInput(`limit must be from 1 to ${LARGEST_PAGE}, not ${show(text)}.`);
}
