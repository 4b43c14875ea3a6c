import { listOptions } from '../schema/field.js';
import type { StoredField } from '../schema/object.js';
import { Refusal } from '../schema/row.js';
import { show } from '../schema/wording.js';

/** The errors are listed, since a pattern would also catch a tag such as #URGENT! */
const ERROR_NAMES = [
  'DIV/0 VALUE REF NAME NUM NULL SPILL CALC FIELD BLOCKED CONNECT BUSY UNKNOWN EXTERNAL PYTHON TIMEOUT ERROR',
  'WERT BEZUG ZAHL ÜBERLAUF VALEUR NOM NOMBRE NUL VALOR NULO NÚM NOME VALORE RIF NULLO',
  'DEEL/0 WAARDE VERW NAAM GETAL LEEG ДЕЛ/0 ЗНАЧ ССЫЛКА ИМЯ ЧИСЛО ПУСТО',
  'DIVISION/0 VÄRDEFEL REFERENS NAMN OGILTIGT SAKNAS JAKO/0 ARVO VIITTAUS NIMI LUKU PUUTTUU',
  'DZIEL/0 ARG ADR NAZWA LICZBA',
].flatMap((names) => names.split(' '));
const NOT_AVAILABLE = ['N/A', 'NV', 'N/D', 'N/B', 'Н/Д', 'GETTING_DATA'];
const SPREADSHEET_ERROR = new RegExp(
  `^(?:#{3,}|#[¡¿]?(?:${ERROR_NAMES.join('|')})[!?]|#(?:${NOT_AVAILABLE.join('|')})!?|Err:[57]\\d\\d)$`,
);

/** A spreadsheet saves a long code, such as a barcode, as it shows it. Its last digits are gone. */
const SHORTENED_CODE = /^[1-9](?:[.,]\d{1,5})?E\+[1-9]\d$/;

/** The kinds of field in which the word NULL could be a true value. */
const TAKES_ANY_WORD = new Set<StoredField['kind']>(['text', 'key']);

/** What `createPlaceholderReader` gives for a cell that stands for no value. */
export const NO_VALUE = Symbol('no value');

/** The text inside `="0071"`, which exports write so that a spreadsheet keeps the zeros. Undefined for any other cell. */
export function unwrapText(cell: string): string | Refusal | undefined {
  if (!cell.startsWith('="')) return undefined;
  if (!cell.includes('"', 2)) {
    return new Refusal(
      'invalid_type',
      `holds ${show(cell)}, whose quote is not closed. Put the whole cell in quotes, and double those inside it.`,
    );
  }
  const inside = cell.slice(2, -1);
  const isOneText = cell.endsWith('"') && !inside.replaceAll('""', '').includes('"');
  return isOneText ? inside.replaceAll('""', '"') : undefined;
}

/** Makes the reader of what spreadsheets and databases write in place of a value. It gives undefined for a true value. */
export function createPlaceholderReader(
  field: StoredField | undefined,
  nullText: string | undefined,
): (cell: string) => typeof NO_VALUE | Refusal | undefined {
  const options = field ? listOptions(field.definition) : [];
  const optionNames = new Set(options.flatMap(({ value, label }) => [value, label]));
  const takesAnyWord = TAKES_ANY_WORD.has(field?.kind ?? 'text');

  return (cell) => {
    if (cell === nullText) return NO_VALUE;
    if ((cell[0] === '#' || cell[0] === 'E') && SPREADSHEET_ERROR.test(cell) && !optionNames.has(cell)) {
      const reason = `holds ${show(cell)}, which is a spreadsheet's error and not a value. Mend the cell, or clear it.`;
      return new Refusal('spreadsheet_error', reason);
    }
    if (takesAnyWord && cell.at(-3) === '+' && SHORTENED_CODE.test(cell)) {
      const reason = `holds ${show(cell)}, which a spreadsheet has made of a long number. Export it as text, or write ="${cell}" to keep it.`;
      return new Refusal('spreadsheet_error', reason);
    }
    if ((cell !== 'NULL' && cell !== '\\N') || optionNames.has(cell)) return undefined;
    if (nullText !== undefined) return undefined;
    if (cell === '\\N' || !takesAnyWord) return NO_VALUE;
    const reason = `holds "NULL", which may be text or stand for no value. Pass --null-text NULL for no value, or --null-text "" for text.`;
    return new Refusal('ambiguous_null', reason);
  };
}
