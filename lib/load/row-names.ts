import type { ObjectRead } from '../pipeline/object-read.js';
import type { CompiledObject } from '../rules/compile.js';
import { defaultNaturalKey, keyText } from '../rules/natural-keys.js';
import { addTo } from '../schema/groups.js';
import { uniqueKeys } from '../schema/object.js';
import { isBlank, type Row } from '../schema/row.js';

/** What the cells of an import's lookups hold. By default each may hold either. */
export type LookupBy = 'id' | 'natural-key';

/** The fields by which an import's lookups may name an object's records, apart from the id. */
export function findNameFields(
  { object, fields, key }: CompiledObject,
  by: LookupBy | undefined,
): readonly string[] | undefined {
  const names = defaultNaturalKey(object);
  return by === 'id' || names[0] === key || !names.every((name) => fields.has(name)) ? undefined : names;
}

/** An object that has no natural key can be named only by its id. */
export function takesIds(compiled: CompiledObject, by: LookupBy | undefined): boolean {
  return by !== 'natural-key' || !findNameFields(compiled, by);
}

/** Whether no two records can have the same values in these fields. */
export function areUnique({ object }: CompiledObject, names: readonly string[]): boolean {
  return uniqueKeys(object).some((unique) => unique.every((name) => names.includes(name)));
}

/** Whether two rows of an import that have the same name may be two records. */
export function mayRepeatNames(
  compiled: CompiledObject,
  names: readonly string[],
  matchFields: readonly string[],
): boolean {
  const isMatchedByName = matchFields.length > 0 && matchFields.every((name) => names.includes(name));
  return !areUnique(compiled, names) && !isMatchedByName;
}

/** Some rows of an import, by the references that could name them. */
export class RowNames<T> {
  private readonly byId = new Map<string, T[]>();
  private readonly byName = new Map<string, T[]>();

  constructor(
    private readonly call: ObjectRead,
    private readonly nameFields: readonly string[] | undefined,
  ) {}

  add(data: Row, row: T): void {
    const id = this.toIdText(data[this.call.compiled.key]);
    if (id !== undefined) addTo(this.byId, id, row);
    const { nameFields, call } = this;
    const name =
      nameFields &&
      toNameText(
        call.compiled,
        nameFields,
        nameFields.map((field) => data[field]),
      );
    if (name !== undefined) addTo(this.byName, name, row);
  }

  findById(reference: unknown): readonly T[] {
    return this.byId.get(this.toIdText(reference)!) ?? [];
  }

  findByName(reference: unknown): readonly T[] {
    const name = this.nameFields && toNameText(this.call.compiled, this.nameFields, [reference].flat());
    return this.byName.get(name!) ?? [];
  }

  private toIdText(id: unknown): string | undefined {
    if (typeof id !== 'string' && typeof id !== 'number' && typeof id !== 'bigint') return undefined;
    return String(this.call.table.toKey(String(id)) ?? id);
  }
}

/** One text for all the spellings of a natural key. Undefined if the parts make none. */
export function toNameText(
  compiled: CompiledObject,
  nameFields: readonly string[],
  parts: readonly unknown[],
): string | undefined {
  if (parts.length !== nameFields.length || parts.some(isBlank)) return undefined;
  return keyText(compiled, nameFields, parts.map(asText));
}

/** A JSON row may give a code such as 1001 as a number, in a lookup as in the text field that it names. */
export function asText(part: unknown): unknown {
  if (Array.isArray(part)) return part.map(asText);
  return typeof part === 'number' ? String(part) : part;
}
