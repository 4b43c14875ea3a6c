import { Type } from '@sinclair/typebox';
import type { CelExpression } from './expression.js';
import type { InputOf } from './infer.js';
import type { ObjectDefinition } from './object.js';
import type { Row } from './row.js';
import { freeKeys, keysShape, wordShape } from './shape.js';

export type SeedMode = 'upsert' | 'insert' | 'update' | 'ignore';

/** Records to load into one object. A lookup holds its target's natural key, and any value may be CEL. */
export interface SeedDataset<R = Row, K = string> {
  readonly object: string;
  readonly records: readonly R[];
  /** The natural key: the field, or fields, by which a record is known again. The default is `name`. */
  readonly externalId?: K | readonly K[];
  /** `upsert` is the default. `update` never inserts, `ignore` never updates, and `insert` always inserts. */
  readonly mode?: SeedMode;
  /** The environments in which it loads. Left out, it loads in all. */
  readonly env?: string | readonly string[];
}

const Names = Type.Union([Type.String(), Type.Array(Type.String(), { minItems: 1 })], {
  expected: 'a name, or a list of names',
});

export const SeedShape = keysShape(
  { object: Type.String(), records: Type.Array(Type.Unknown()) },
  {
    ...freeKeys('$schema'),
    externalId: Names,
    mode: wordShape(['upsert', 'insert', 'update', 'ignore']),
    env: Names,
  },
);

type SeedRecord<O extends ObjectDefinition> = {
  readonly [K in keyof InputOf<O>]:
    | InputOf<O>[K]
    | CelExpression
    | (K extends keyof O['fields']
        ? O['fields'][K] extends { reference: string }
          ? readonly unknown[]
          : never
        : never);
};

/** A dataset whose records are typed by its object. It is checked when it is loaded or linted. */
export function defineSeed<O extends ObjectDefinition>(
  object: O,
  dataset: Omit<SeedDataset<SeedRecord<NoInfer<O>>, keyof InputOf<NoInfer<O>> & string>, 'object'>,
): SeedDataset {
  return { object: object.name, ...dataset };
}
