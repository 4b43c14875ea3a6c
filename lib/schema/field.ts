import type { Expression, FieldCondition } from './expression.js';
import type { SummaryOperations } from './summary.js';

/** Each field type, and the kind of value that it holds. Checks, columns and conversions go by kind. */
export const FIELD_KINDS = {
  text: 'text',
  textarea: 'text',
  markdown: 'text',
  html: 'text',
  richtext: 'text',
  code: 'text',
  color: 'text',
  email: 'text',
  url: 'text',
  phone: 'text',
  number: 'number',
  currency: 'number',
  percent: 'number',
  rating: 'number',
  slider: 'number',
  progress: 'number',
  boolean: 'boolean',
  toggle: 'boolean',
  date: 'date',
  datetime: 'datetime',
  time: 'time',
  select: 'option',
  radio: 'option',
  multiselect: 'options',
  checkboxes: 'options',
  tags: 'options',
  lookup: 'reference',
  master_detail: 'reference',
  user: 'reference',
  json: 'json',
  location: 'json',
  address: 'json',
  file: 'json',
  image: 'json',
  formula: 'virtual',
  summary: 'virtual',
} as const;

export type FieldType = keyof typeof FIELD_KINDS;
export type FieldKind = (typeof FIELD_KINDS)[FieldType] | 'decimal' | 'references';

export const RETURN_TYPES = ['number', 'currency', 'percent', 'text', 'boolean', 'date', 'datetime'] as const;

export interface Option {
  readonly value: string;
  readonly label?: string;
  /** For forms to preselect. Writes ignore it: they use `defaultValue`. */
  readonly default?: boolean;
  readonly color?: string;
  readonly description?: string;
  /** CEL on the record as it would be after the write. The option can be chosen only while this is true. */
  readonly visibleWhen?: Expression;
  /** Records may hold it and leave it, and none may take it. */
  readonly retired?: boolean;
}

/** Field keys that are kept and served, and have no effect on writes. */
export const DESCRIPTIVE_FIELD_KEYS = [
  'name',
  'searchable',
  'sortable',
  'group',
  'hidden',
  'placeholder',
  'widget',
  'rows',
  'step',
  'precision',
  'format',
  'language',
  'currencyConfig',
  'displayField',
  'meta',
  'allowCreate',
  'dependsOn',
  'descriptionField',
  'visibleWhen',
] as const;

type DescriptiveKey =
  (typeof DESCRIPTIVE_FIELD_KEYS)[number] | `relatedList${string}` | `inline${string}` | `lookup${string}`;

export interface FieldConfig extends Readonly<Partial<Record<DescriptiveKey, unknown>>> {
  readonly label?: string;
  readonly description?: string;
  /** The column, if it is not named after the field. Records, rules, history and errors keep the field's name. */
  readonly column?: string;
  readonly required?: boolean;
  /** Fills an omitted or null value on insert: a literal, `'NOW()'`, `'current_user'` or `` cel`…` ``. */
  readonly defaultValue?: unknown;
  /** Stripped from writes, except the system's and updates with `preserveAudit`. */
  readonly readonly?: boolean;
  /** Stripped from every write but the system's. */
  readonly system?: boolean;
  readonly unique?: boolean;
  readonly min?: number;
  readonly max?: number;
  /** The most decimal places. A written value with more is refused. A formula or a summary is rounded to them. */
  readonly scale?: number;
  /** Holds a decimal exactly, and reads it as a string. */
  readonly exact?: boolean;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly options?: readonly (string | Option)[];
  readonly multiple?: boolean;
  /** The name of the object that a lookup points to. */
  readonly reference?: string;
  /** What deleting the target does to this record. The default is `restrict`. */
  readonly deleteBehavior?: 'restrict' | 'cascade' | 'set_null';
  /** CEL on the record as it would be after the write. */
  readonly requiredWhen?: FieldCondition;
  /** CEL on the stored record. */
  readonly readonlyWhen?: FieldCondition;
  /** Adds each change of its value to the record's history. */
  readonly trackHistory?: boolean;
  /** A formula's CEL, which reads `record`. */
  readonly expression?: Expression;
  /** What a formula gives, where its expression leaves that open. */
  readonly returnType?: (typeof RETURN_TYPES)[number];
  readonly summaryOperations?: SummaryOperations;
}

export interface FieldDefinition extends FieldConfig {
  readonly type: FieldType;
  /** The name of the lifecycle that governs this field. `withLifecycle` sets it. */
  readonly lifecycle?: string;
  /** The states that this lifecycle has retired. `withLifecycle` sets it. */
  readonly retiredStates?: readonly string[];
  /** The moves that this lifecycle makes, where the field has a machine of its own. `withLifecycle` sets it. */
  readonly lifecycleMoves?: Readonly<Record<string, readonly string[]>>;
}

export function kindOf(field: FieldDefinition): FieldKind {
  const kind = FIELD_KINDS[field.type];
  if (kind === 'number' && field.exact) return 'decimal';
  if (kind === 'option' && field.multiple) return 'options';
  return kind === 'reference' && field.multiple ? 'references' : kind;
}

/** A field's options, each with a label. */
export function listOptions(field: FieldDefinition): (Option & { label: string })[] {
  return (field.options ?? []).map((option) =>
    typeof option === 'string'
      ? { label: option, value: option }
      : { ...option, label: option.label ?? option.value },
  );
}

export function listOptionValues(field: FieldDefinition): string[] {
  return listOptions(field).map(({ value }) => value);
}

/** The options and the lifecycle's states that no record may enter. */
export function listRetired(field: FieldDefinition): string[] {
  const options = listOptions(field).filter(({ retired }) => retired);
  return [...new Set([...options.map(({ value }) => value), ...(field.retiredStates ?? [])])];
}

type Built<T extends FieldType, C> = { readonly type: T } & C;
type Empty = Record<never, never>;
// A generic argument escapes the excess-key check, so a misspelt key is ruled out by name.
type Known<C> = C & Record<Exclude<keyof C, keyof FieldConfig>, never>;

type Builder<T extends FieldType> = <const C extends FieldConfig = Empty>(
  config?: Known<C>,
) => Built<T, NoInfer<C>>;

type ChoiceBuilder<T extends FieldType> = Builder<T> &
  (<const O extends readonly (string | Option)[], const C extends FieldConfig = Empty>(
    options: O,
    config?: Known<C>,
  ) => Built<T, NoInfer<C & { readonly options: O }>>);

type ReferenceBuilder<T extends FieldType> = <const C extends FieldConfig = Empty>(
  reference: string,
  config?: Known<C>,
) => Built<T, NoInfer<C> & { readonly reference: string }>;

type FieldBuilders = {
  readonly [T in Exclude<FieldType, 'lookup' | 'master_detail'>]: (typeof FIELD_KINDS)[T] extends
    'option' | 'options'
    ? ChoiceBuilder<T>
    : Builder<T>;
} & {
  readonly lookup: ReferenceBuilder<'lookup'>;
  readonly masterDetail: ReferenceBuilder<'master_detail'>;
};

/** One builder for each field type. Each returns plain data: `Field.text()` is `{ type: 'text' }`. */
export const Field = Object.fromEntries(
  Object.keys(FIELD_KINDS).map((type) => [
    type === 'master_detail' ? 'masterDetail' : type,
    (first?: FieldConfig | string | readonly unknown[], config?: FieldConfig): object => {
      if (typeof first === 'string') return { type, reference: first, ...config };
      return Array.isArray(first) ? { type, options: first, ...config } : { type, ...(first as FieldConfig) };
    },
  ]),
) as FieldBuilders;
