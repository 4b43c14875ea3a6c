import { Type, type TObject, type TProperties, type TSchema } from '@sinclair/typebox';
import { ExpressionShape } from './expression.js';
import { DESCRIPTIVE_FIELD_KEYS, FIELD_KINDS, RETURN_TYPES } from './field.js';
import { DESCRIPTIVE_OBJECT_KEYS } from './object.js';
import type { Rule } from './rule.js';
import { ColumnShape, freeKeys, keysShape, NameShape, wordShape } from './shape.js';
import { SummaryShape } from './summary.js';

const Text = Type.String();
const Word = Type.String({ minLength: 1 });
const Flag = Type.Boolean();
const Count = Type.Integer({ minimum: 0 });
const FieldNames = Type.Array(Word, { minItems: 1 });

const State = Type.Union([Word, Type.Integer()], { expected: 'text or a whole number' });

const OptionShape = Type.Union(
  [
    Word,
    keysShape(
      { value: Word },
      {
        label: Text,
        default: Flag,
        color: Text,
        description: Text,
        visibleWhen: ExpressionShape,
        retired: Flag,
      },
    ),
  ],
  { expected: 'text or { label, value }' },
);

const ConditionShape = Type.Union(
  [keysShape({ condition: ExpressionShape }, { message: Word }), ...ExpressionShape.anyOf],
  { expected: 'CEL, as text or as cel`…`, or { condition, message }' },
);

/** Field keys that describe a UI, known by how they start. */
export const DESCRIPTIVE_PREFIX = /^(relatedList|inline|lookup)/;

export const FieldShape = keysShape(
  { type: wordShape(Object.keys(FIELD_KINDS)) },
  {
    ...freeKeys(...DESCRIPTIVE_FIELD_KEYS),
    label: Text,
    description: Text,
    column: ColumnShape,
    required: Flag,
    defaultValue: Type.Unknown(),
    readonly: Flag,
    system: Flag,
    unique: Flag,
    min: Type.Number(),
    max: Type.Number(),
    scale: Type.Integer({ minimum: 0, maximum: 30, expected: 'a whole number from 0 to 30' }),
    exact: Flag,
    minLength: Count,
    maxLength: Count,
    options: Type.Array(OptionShape),
    multiple: Flag,
    reference: NameShape,
    deleteBehavior: wordShape(['restrict', 'cascade', 'set_null']),
    requiredWhen: ConditionShape,
    readonlyWhen: ConditionShape,
    trackHistory: Flag,
    expression: ExpressionShape,
    returnType: wordShape(RETURN_TYPES),
    summaryOperations: SummaryShape,
    lifecycle: Word,
    retiredStates: Type.Array(Word),
    lifecycleMoves: Type.Record(Text, Type.Array(Word)),
  },
);

function ruleShape(type: Rule['type'], required: TProperties, optional: TProperties = {}): TObject {
  return keysShape(
    { type: Type.Literal(type), ...required },
    {
      name: Word,
      label: Text,
      description: Text,
      tags: Type.Array(Text),
      message: Text,
      severity: wordShape(['error', 'warning', 'info']),
      events: Type.Array(wordShape(['insert', 'update', 'delete'])),
      priority: Type.Number(),
      active: Flag,
      ...optional,
    },
  );
}

const AnyObject = Type.Object({});

export const RULE_SHAPES: Readonly<Record<Rule['type'], TObject>> = {
  state_machine: ruleShape(
    'state_machine',
    { field: Word, transitions: Type.Record(Text, Type.Array(State)) },
    { initialStates: Type.Array(State, { minItems: 1 }), strict: Flag },
  ),
  script: ruleShape('script', { condition: ExpressionShape }),
  cross_field: ruleShape('cross_field', { condition: ExpressionShape, fields: FieldNames }),
  format: ruleShape(
    'format',
    { field: Word },
    { regex: Text, format: wordShape(['email', 'url', 'phone', 'json']) },
  ),
  json_schema: ruleShape('json_schema', { field: Word, schema: AnyObject }),
  conditional: ruleShape('conditional', { when: ExpressionShape, then: AnyObject }, { otherwise: AnyObject }),
};

const MACHINE_HINT = "Declare a rule of type 'state_machine' in `validations`.";

/** The shape of an object, given those of its fields and rules. */
export function objectShape(field: TSchema, rule: TSchema): TObject {
  const shape = keysShape(
    { name: NameShape, fields: Type.Record(Text, field) },
    {
      ...freeKeys('$schema', ...DESCRIPTIVE_OBJECT_KEYS),
      label: Text,
      pluralLabel: Text,
      description: Text,
      validations: Type.Array(rule),
      table: Type.String({ pattern: '^[^.?"`]+(\\.[^.?"`]+)?$', expected: 'a table, or schema.table' }),
      primaryKey: NameShape,
      idType: wordShape(['uuid', 'increments']),
      systemFields: Flag,
      additionalFields: Flag,
      indexes: Type.Array(keysShape({ fields: FieldNames }, { name: NameShape, unique: Flag })),
      enforce: wordShape(['block', 'report']),
    },
  );
  return { ...shape, hints: { stateMachine: MACHINE_HINT, stateMachines: MACHINE_HINT } };
}
