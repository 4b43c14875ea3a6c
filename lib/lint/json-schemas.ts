import { Type } from '@sinclair/typebox';
import { DESCRIPTIVE_PREFIX, FieldShape, objectShape, RULE_SHAPES } from '../schema/object-shape.js';
import { SeedShape } from '../schema/seed.js';

/** A schema for a file that holds one thing or a list of them, without the keys that only our messages use. */
function fileSchema(title: string, item: object, definitions: object = {}): unknown {
  const one = { $ref: '#/definitions/item' };
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title,
    anyOf: [one, { type: 'array', items: one }],
    definitions: { item, ...definitions },
  };
  return JSON.parse(
    JSON.stringify(schema, (key, value: unknown) =>
      ['words', 'expected', 'hints'].includes(key) ? undefined : value,
    ),
  );
}

const rule = Type.Unsafe({ $ref: '#/definitions/rule' });
const { conditional } = RULE_SHAPES;

/** The formats of object and seed files, for editors. They come from the shapes that those are checked against. */
export const JSON_SCHEMAS = {
  object: fileSchema(
    'Writegate object',
    objectShape({ ...FieldShape, patternProperties: { [DESCRIPTIVE_PREFIX.source]: {} } }, rule),
    {
      rule: {
        anyOf: Object.values({
          ...RULE_SHAPES,
          conditional: {
            ...conditional,
            properties: { ...conditional.properties, then: rule, otherwise: rule },
          },
        }),
      },
    },
  ),
  seed: fileSchema('Writegate seed', {
    ...SeedShape,
    properties: { ...SeedShape.properties, records: { type: 'array', items: { type: 'object' } } },
  }),
};
