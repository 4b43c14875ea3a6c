import type { FIELD_KINDS, FieldDefinition } from './field.js';
import type { ObjectDefinition } from './object.js';
import type { Row } from './row.js';

/** Any JSON value. */
export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

type Flat<T> = { [K in keyof T]: T[K] } & {};
type KindOf<F> = F extends FieldDefinition ? (typeof FIELD_KINDS)[F['type']] : never;
type OptionValue<O> = O extends string ? O : O extends { value: infer V extends string } ? V : never;
type Choice<F> = F extends { options: readonly (infer O)[] } ? OptionValue<O> : string;
/** The numbers that these texts spell: `0 | 1` for `'0' | '1'`. */
type NumbersNamed<T> = T extends `${infer N extends number}` ? N : never;
type Many<F, T> = F extends { multiple: true } ? T[] : T;

interface Reads<F> {
  text: string;
  number: F extends { exact: true } ? string : number;
  boolean: boolean;
  date: string;
  datetime: string;
  time: string;
  option: Many<F, Choice<F>>;
  options: Choice<F>[];
  reference: Many<F, string | number>;
  json: Json;
  virtual: never;
}

interface Accepts<F> extends Omit<
  Reads<F>,
  'number' | 'date' | 'datetime' | 'time' | 'option' | 'options' | 'json'
> {
  number: number | bigint | (F extends { exact: true } ? string : `${number}`);
  date: string | Date;
  datetime: string | Date;
  time: string | Date;
  option: F extends { multiple: true } ? Choice<F>[] : Choice<F> | NumbersNamed<Choice<F>>;
  options: readonly Choice<F>[];
  json: unknown;
}

type Fields<O extends ObjectDefinition> = O['fields'];
type StoredName<O extends ObjectDefinition> = {
  [K in keyof Fields<O>]: KindOf<Fields<O>[K]> extends 'virtual' ? never : K;
}[keyof Fields<O>];
type ComputedName<O extends ObjectDefinition> = Exclude<keyof Fields<O>, StoredName<O>>;

interface Returns {
  text: string;
  boolean: boolean;
  date: string;
  datetime: string;
}

/** A formula's or a summary's value. A number is a string if it is worked out from an exact field. */
type Computed<F> = F extends { summaryOperations: { function: infer N } }
  ? N extends 'count'
    ? number
    : number | string | (N extends 'sum' ? never : null)
  : F extends { returnType: infer T }
    ? (T extends keyof Returns ? Returns[T] : number | string) | null
    : Json;
type KeyName<O> = O extends { primaryKey: infer K extends string } ? K : 'id';
type KeyPart<O extends ObjectDefinition, T> = Record<Exclude<KeyName<O>, keyof Fields<O>>, T>;
type AuditPart<O extends ObjectDefinition, Time> = O extends { systemFields: false }
  ? unknown
  : Omit<
      Record<'created_at' | 'updated_at', Time | null> & Record<'created_by' | 'updated_by', string | null>,
      keyof Fields<O>
    >;
type OpenPart<O> = O extends { additionalFields: true } ? Row : unknown;
type Unset<O, K, F> = F extends { required: true } ? never : K extends KeyName<O> ? never : null;

/** A whole number that is a key reads as a string if its column is a bigint, which no definition can rule out. */
type KeyValue<T> = number extends T ? T | string : T;
type Read<O, K, F> = K extends KeyName<O> ? KeyValue<Reads<F>[KindOf<F>]> : Reads<F>[KindOf<F>];
type Accept<O, K, F> = K extends KeyName<O> ? KeyValue<Accepts<F>[KindOf<F>]> : Accepts<F>[KindOf<F>];

/** A stored record of an object. */
export type RecordOf<O extends ObjectDefinition> = string extends keyof Fields<O>
  ? Row
  : Flat<
      KeyPart<O, O extends { idType: 'increments' } ? KeyValue<number> : string> & {
        [K in StoredName<O>]: Read<O, K, Fields<O>[K]> | Unset<O, K, Fields<O>[K]>;
      } & { [K in ComputedName<O>]: Computed<Fields<O>[K]> } & AuditPart<O, string> &
        OpenPart<O>
    >;

/** What a write to an object may supply. Whether enough is supplied is judged when it is written. */
export type InputOf<O extends ObjectDefinition> = string extends keyof Fields<O>
  ? Row
  : Flat<
      Partial<
        KeyPart<O, string | number> & {
          [K in StoredName<O>]: Accept<O, K, Fields<O>[K]> | null;
        } & AuditPart<O, string | Date>
      > &
        OpenPart<O>
    >;

type Having<Fs, Shape> = { [K in keyof Fs]: Fs[K] extends Shape ? K : never }[keyof Fs];
type Defaulted<Fs> = Having<Fs, { defaultValue: unknown }>;
type Needed<Fs> = Having<Fs, { required: true }>;
/** The keys `Sure` are there, and the others may be missing or null. */
type OnlySure<Values, Sure extends keyof Values> = Flat<
  Pick<Values, Sure> & { [K in Exclude<keyof Values, Sure>]?: Values[K] | null }
>;

/** What a caller gives for the fields of a transition's input. */
export type GivenInputOf<Fs> = OnlySure<
  { [K in keyof Fs]: Accepts<Fs[K]>[KindOf<Fs[K]>] },
  Exclude<Needed<Fs>, Defaulted<Fs>>
>;

/** The same once it has been checked, and has its defaults. */
export type CheckedInputOf<Fs> = OnlySure<
  { [K in keyof Fs]: Reads<Fs[K]>[KindOf<Fs[K]>] },
  Needed<Fs> | Defaulted<Fs>
>;

/** The names of an object's declared fields. */
export type FieldName<O extends ObjectDefinition> = keyof Fields<O> & string;

/** The states that a field may hold. */
export type StateOf<O extends ObjectDefinition, K extends FieldName<O>> = [KindOf<Fields<O>[K]>] extends [
  'number',
]
  ? Reads<Fields<O>[K]>['number']
  : Choice<Fields<O>[K]>;

type TrackedValue<O extends ObjectDefinition> = {
  [K in keyof Fields<O>]: Fields<O>[K] extends { trackHistory: true } ? Read<O, K, Fields<O>[K]> : never;
}[keyof Fields<O>];

/** What `from` and `to` may hold in an object's history: a state, or a value of one of its tracked fields. */
export type HistoryValue<O extends ObjectDefinition> = O extends unknown
  ? string | null | TrackedValue<O>
  : never;

/** The object of this name, among several. */
export type Named<O extends ObjectDefinition, N> = O extends unknown
  ? N extends O['name']
    ? O
    : never
  : never;

/** The texts that name the states of a field. */
type StateName<F> = [KindOf<F>] extends ['number'] ? `${number}` : Choice<F>;
type StateOrNumber<S> = S | NumbersNamed<S> | (string extends S ? number : never);
type IsWidened<T> = string extends T ? true : number extends T ? true : false;

type StateList<L, S> = L extends readonly (infer T)[]
  ? IsWidened<T> extends true
    ? L
    : readonly StateOrNumber<S>[]
  : L;

type CheckedMachine<R, S> = {
  [K in keyof R]: K extends 'initialStates'
    ? StateList<R[K], S>
    : K extends 'transitions'
      ? {
          [From in keyof R[K]]: string extends From
            ? R[K][From]
            : `${From & (string | number)}` extends S
              ? StateList<R[K][From], S>
              : `${From & string} is not an option of this field`;
        }
      : R[K];
};

type CheckedRule<O extends ObjectDefinition, R> = R extends { type: 'state_machine'; field: infer K }
  ? string extends K
    ? R
    : K extends FieldName<O>
      ? CheckedMachine<R, StateName<Fields<O>[K]>>
      : Omit<R, 'field'> & { field: FieldName<O> }
  : R;

type CheckedRules<O extends ObjectDefinition, L> = { [I in keyof L]: CheckedRule<O, L[I]> };

/** A definition whose literal keys and states are all known. Widened strings are left to the check at load. */
export type Spelled<O extends ObjectDefinition> = {
  [K in keyof O]: K extends 'validations'
    ? CheckedRules<O, O[K]>
    : K extends keyof ObjectDefinition
      ? O[K]
      : `${K & string} is not a key of an object`;
};
