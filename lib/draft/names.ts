// Names for objects and fields, from those of tables and columns, which may be anything.
import { isReservedName } from '../schema/field-problems.js';

const LONGEST_NAME = 63;
/** This leaves room for a number that tells two names apart. */
const LONGEST_STEM = 58;

export const isUsableName = (name: string): boolean =>
  /^[A-Za-z_]\w*$/.test(name) && name.length <= LONGEST_NAME && !isReservedName(name);

/** Whether a field's `column` can spell this. */
export const isNameable = (column: string): boolean => /^[^.?"`]+$/.test(column);

/** The name itself if it will do, or else the nearest one that is usable and free. */
export function chooseName(wanted: string, isTaken: (name: string) => boolean): string {
  if (isUsableName(wanted) && !isTaken(wanted)) return wanted;
  const letters = wanted.normalize('NFKD').replace(/\p{M}/gu, '');
  const words = letters.replace(/\W+/g, '_').replace(/^_+|_+$/g, '') || 'unnamed';
  const stem = words.replace(/^\d/, '_$&').slice(0, LONGEST_STEM);
  let name = stem;
  for (let count = 2; !isUsableName(name) || isTaken(name); count++) name = `${stem}_${count}`;
  return name;
}

/** The name of each column's field. None is another column's name in any case, since some databases ignore case. */
export function nameFields(columns: readonly string[]): Map<string, string> {
  const names = new Map<string, string>();
  for (const column of columns) {
    const others = [...columns.filter((other) => other !== column), ...names.values()];
    const isTaken = (name: string): boolean =>
      others.some((other) => other.toLowerCase() === name.toLowerCase());
    names.set(column, isUsableName(column) ? column : chooseName(column, isTaken));
  }
  return names;
}

/** A name for one of an object's rules. */
export function nameRule(subject: string, job: string, rules: readonly { name: string }[]): string {
  return chooseName(`${subject}_${job}`, (name) => rules.some((rule) => rule.name === name));
}

/** Objects get a file and a constant each, whose names may ignore case and underscores. */
export function nameObject(table: string, taken: readonly string[]): string {
  const fold = (name: string): string => name.replaceAll('_', '').toLowerCase();
  return chooseName(table, (name) => taken.some((other) => fold(other) === fold(name)));
}
