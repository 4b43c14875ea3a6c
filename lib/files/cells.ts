import { listOptions, listOptionValues, type FieldDefinition } from '../schema/field.js';
import type { StoredField } from '../schema/object.js';
import { Refusal } from '../schema/row.js';
import { formatList, show } from '../schema/wording.js';
import { FormattedCell } from './formatted-cell.js';
import { parseExactJson } from './json.js';
import { numberCell, type NumberStyle } from './number-cells.js';
import type { ReadOptions } from './options.js';
import { createPlaceholderReader, NO_VALUE, unwrapText } from './placeholders.js';
import { createDateReader, createDatetimeReader, timeCell } from './time-cells.js';

export interface CellStyle extends ReadOptions, NumberStyle {
  /** Set where values come with their JSON types, so that text in a JSON field is just text. */
  readonly typed?: boolean;
  /** Set for a column whose header is repeated for each item of a list, so that a comma is part of an item. */
  readonly isRepeated?: boolean;
}

/** Gives a cell's value for its field: undefined for a blank, a `Refusal` for what is ambiguous. */
export type CellReader = (cell: unknown) => unknown;

/** A name as it is compared: without case, width, or the marks between its words. */
export const fold = (text: string): string =>
  text
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_\p{Cf}-]+/gu, '');

const BOOLEANS = new Map([
  ...['true', 'yes', 'y', 't', '1', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'n', 'f', '0', 'off'].map((word) => [word, false] as const),
]);

function optionCell(definition: FieldDefinition): (cell: string) => unknown {
  const options = listOptions(definition);
  const exact = new Set(options.map(({ value }) => value));
  const loosely = (text: string): string =>
    text
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[\s_]+/g, ' ')
      .trim();
  const known = new Map<string, Set<string>>();
  for (const { value, label } of options) {
    for (const name of [value, label].map(loosely))
      known.set(name, (known.get(name) ?? new Set<string>()).add(value));
  }
  return (cell) => {
    const found = exact.has(cell) ? [] : [...(known.get(loosely(cell)) ?? [])];
    if (found.length < 2) return found[0] ?? cell;
    return new Refusal(
      'ambiguous_option',
      `holds ${show(cell)}, which may be any of ${formatList(found)}. Write the option's value.`,
    );
  };
}

function jsonCell(cell: string): unknown {
  try {
    return parseExactJson(cell);
  } catch {
    return new Refusal('invalid_json', `must be JSON, not ${show(cell)}.`);
  }
}

/** An address, a file or an image may be plain text as well as JSON. */
function jsonOrTextCell(cell: string): unknown {
  return /^[[{"]/.test(cell) ? jsonCell(cell) : cell;
}

const ARRAY_ITEM = /"((?:[^"\\]|\\.)*)"|[^,"{}]+/gs;

/** The items of an array as PostgreSQL writes it: `{a,"b, c"}`. A NULL among them is no item. */
function splitArrayLiteral(cell: string): string[] | Refusal {
  const inside = cell.slice(1, -1);
  if (/[^,]/.test(inside.replace(ARRAY_ITEM, '')))
    return new Refusal('invalid_type', `must be a list of plain items, not ${show(cell)}.`);
  return [...inside.matchAll(ARRAY_ITEM)]
    .filter(([whole]) => whole.trim() !== 'NULL')
    .map(([whole, quoted]) => quoted?.replace(/\\(.)/gs, '$1') ?? whole);
}

function splitList(cell: string, keepsCommas: boolean): string[] | Refusal {
  if (cell.startsWith('{') && cell.endsWith('}')) return splitArrayLiteral(cell);
  return cell.split(keepsCommas || /[;|\n]/.test(cell) ? /[;|\n]/ : ',');
}

/** A list is JSON, a PostgreSQL array, or items between semicolons, bars or line breaks, or else commas. */
function listCell(definition: FieldDefinition, { isRepeated = false }: CellStyle): (cell: string) => unknown {
  const item = optionCell(definition);
  const values = new Set<unknown>(listOptionValues(definition));
  return (cell) => {
    if (values.has(item(cell))) return [item(cell)];
    if (cell.startsWith('[')) {
      const list = jsonCell(cell);
      // Under a repeated header a cell is one item, which may be a tag such as [wip].
      if (!(isRepeated && list instanceof Refusal)) return list;
    }
    const texts = splitList(cell, isRepeated && values.size === 0);
    if (texts instanceof Refusal) return texts;
    const items = texts
      .map((text) => text.trim())
      .filter(Boolean)
      .map(item);
    return items.find((value) => value instanceof Refusal) ?? items;
  };
}

function textReader({ kind, definition }: StoredField, style: CellStyle): (cell: string) => unknown {
  switch (kind) {
    case 'number':
    case 'decimal':
      return (cell) => numberCell(cell, definition, style);
    case 'boolean':
      return (cell) => BOOLEANS.get(cell.toLowerCase()) ?? cell;
    case 'date':
      return createDateReader(style);
    case 'datetime':
      return createDatetimeReader(style);
    case 'time':
      return timeCell;
    case 'option':
      return optionCell(definition);
    case 'options':
    case 'references':
      return listCell(definition, style);
    case 'json':
      return definition.type === 'json' ? jsonCell : jsonOrTextCell;
    default:
      return (cell) => cell;
  }
}

/** The reader of a field's cells. Only the field decides what a cell becomes: `0071` stays text in a text field. */
export function cellReader(field: StoredField | undefined, style: CellStyle): CellReader {
  const kind = field?.kind ?? 'text';
  if (style.typed && (!field || kind === 'json')) return (cell) => cell;
  const read = field && textReader(field, style);
  const wantsText = kind === 'text' || kind === 'option' || kind === 'options';
  const readPlaceholder = createPlaceholderReader(field, style.nullText);

  const readText = (text: string, trimmed: string): unknown => {
    if (trimmed === '') return undefined;
    return kind === 'text' ? text : read!(trimmed);
  };

  return (given) => {
    let cell = given instanceof FormattedCell ? given.valueFor(field) : given;
    if (wantsText && (typeof cell === 'number' || typeof cell === 'boolean')) cell = String(cell);
    if (typeof cell !== 'string') return cell;
    const trimmed = cell.trim();
    // JSON has a null of its own, and its text is meant as it stands.
    if (style.typed) return readText(cell, trimmed);
    const found = unwrapText(trimmed) ?? readPlaceholder(trimmed);
    if (found === undefined) return readText(cell, trimmed);
    if (found === NO_VALUE) return undefined;
    return found instanceof Refusal ? found : readText(found, found.trim());
  };
}
