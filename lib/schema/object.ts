import { kindOf, type FieldDefinition, type FieldKind } from './field.js';
import type { Branch, LooseRule, Rule } from './rule.js';

/** Object keys that are kept and served, and have no effect on writes. */
export const DESCRIPTIVE_OBJECT_KEYS = [
  'icon',
  'sharingModel',
  'externalSharingModel',
  'nameField',
  'displayNameField',
  'titleFormat',
  'highlightFields',
  'stageField',
  'fieldGroups',
  'searchableFields',
  'listViews',
  'enable',
  'userActions',
  'activityMilestones',
  'publicSharing',
  'meta',
] as const;

export interface IndexDefinition {
  readonly name?: string;
  readonly fields: readonly string[];
  readonly unique?: boolean;
}

/** An object as its author writes it. */
export interface ObjectDefinition extends Readonly<
  Partial<Record<(typeof DESCRIPTIVE_OBJECT_KEYS)[number], unknown>>
> {
  readonly name: string;
  readonly label?: string;
  readonly pluralLabel?: string;
  readonly description?: string;
  readonly fields: Readonly<Record<string, FieldDefinition>>;
  readonly validations?: readonly (Rule | LooseRule)[];
  /** The table, if it is not named after the object. It may be `schema.table`. */
  readonly table?: string;
  readonly primaryKey?: string;
  /** `uuid` (the default) is time-ordered text; `increments` is an integer from the database. */
  readonly idType?: 'uuid' | 'increments';
  /** `false` leaves out the four audit columns. */
  readonly systemFields?: boolean;
  /** `true` lets undeclared columns pass through unchecked. */
  readonly additionalFields?: boolean;
  readonly indexes?: readonly IndexDefinition[];
  /** `report` logs refusals and lets the write go on. */
  readonly enforce?: 'block' | 'report';
}

/** An object whose definition has been checked. */
export interface CheckedObject extends ObjectDefinition {
  readonly validations?: readonly Rule[];
}

/** A field that has a column: the key, a declared field or an audit column. */
export interface StoredField {
  readonly name: string;
  readonly kind: Exclude<FieldKind, 'virtual'> | 'key';
  readonly definition: FieldDefinition;
  readonly audit: boolean;
}

export const AUDIT_FIELDS: Readonly<Record<string, FieldDefinition>> = {
  created_at: { type: 'datetime', readonly: true },
  created_by: { type: 'user', readonly: true },
  updated_at: { type: 'datetime', readonly: true },
  updated_by: { type: 'user', readonly: true },
};

export function keyOf(object: ObjectDefinition): string {
  return object.primaryKey ?? 'id';
}

/** The name of a stored field's column, before any mapping that knex does. */
export function columnOf(object: ObjectDefinition, field: string): string {
  return object.fields[field]?.column ?? field;
}

/** The columns in which a lifecycle counts a record's changes, and keeps the time of its state field's last move. */
export function lifecycleColumnsFor(field: string): { changedAt: string; version: string } {
  return { changedAt: `${field}_changed_at`, version: `${field}_version` };
}

/** Whether the values of a kind of field are stored as JSON, which no key or filter can compare. */
export function holdsJson(kind: StoredField['kind'] | undefined): boolean {
  return kind === 'json' || kind === 'options' || kind === 'references';
}

/** The fields of an object that have a column, by name, the key first. */
export function storedFields(object: ObjectDefinition): ReadonlyMap<string, StoredField> {
  const key = keyOf(object);
  const audit = object.systemFields === false ? {} : AUDIT_FIELDS;
  const all = { [key]: { type: 'text' } as const, ...object.fields };
  const fields = new Map<string, StoredField>();
  for (const [name, definition] of [...Object.entries(all), ...Object.entries(audit)]) {
    const kind = name === key ? 'key' : kindOf(definition);
    if (kind === 'virtual' || fields.has(name)) continue;
    fields.set(name, { name, kind, definition, audit: Object.hasOwn(audit, name) });
  }
  return fields;
}

export const isSortable = ({ kind, definition }: StoredField): boolean =>
  definition.sortable !== false && !holdsJson(kind);

/** The stored fields that a search looks in: those that are marked for it or, if none is, those of text that are not hidden. */
export function listSearchable(object: ObjectDefinition): string[] {
  const named: unknown[] = Array.isArray(object.searchableFields) ? object.searchableFields : [];
  const fields = [...storedFields(object).values()].filter(
    ({ definition }) => definition.searchable !== false,
  );
  const marked = fields.filter(
    ({ name, definition }) => definition.searchable === true || named.includes(name),
  );
  const texts = fields.filter(({ kind, definition }) => kind === 'text' && !definition.hidden);
  return (marked.length > 0 ? marked : texts).map(({ name }) => name);
}

/** An object's active machines, under a condition or not. */
export function findMachines(object: CheckedObject): Extract<Branch, { type: 'state_machine' }>[] {
  const within = (rule: Branch | undefined): Extract<Branch, { type: 'state_machine' }>[] => {
    if (!rule || rule.active === false) return [];
    if (rule.type === 'conditional') return [...within(rule.then), ...within(rule.otherwise)];
    return rule.type === 'state_machine' ? [rule] : [];
  };
  return (object.validations ?? []).flatMap(within);
}

/** The fields with an active machine, under a condition or not. */
export function findStateFields(object: CheckedObject): string[] {
  return [...new Set(findMachines(object).map(({ field }) => field))];
}

/** The lists of fields that no two records may share, the key aside. */
export function uniqueKeys(object: ObjectDefinition): (readonly string[])[] {
  const single = Object.keys(object.fields).filter((name) => object.fields[name]?.unique);
  const indexes = (object.indexes ?? []).filter((index) => index.unique);
  return [...single.map((name) => [name]), ...indexes.map((index) => index.fields)];
}
