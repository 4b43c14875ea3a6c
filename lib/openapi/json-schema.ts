// Small builders of JSON Schema 2020-12, which OpenAPI 3.1 uses as it is.
export type Schema = Readonly<Record<string, unknown>>;
export type Schemas = Readonly<Record<string, Schema>>;

export const ANYTHING: Schema = {};
export const TEXT: Schema = { type: 'string' };
export const INTEGER: Schema = { type: 'integer' };
export const NUMBER: Schema = { type: 'number' };
export const FLAG: Schema = { type: 'boolean' };
export const INSTANT: Schema = { type: 'string', format: 'date-time' };
export const KEY: Schema = { type: ['string', 'integer'] };
export const ANY_OBJECT: Schema = { type: 'object', additionalProperties: true };

export const ref = (name: string): Schema => ({ $ref: `#/components/schemas/${name}` });
export const listOf = (items: Schema): Schema => ({ type: 'array', items });
export const mapOf = (values: Schema): Schema => ({ type: 'object', additionalProperties: values });
export const exactly = (value: string | boolean): Schema => ({ type: typeof value, const: value });
export const oneOfWords = (words: readonly string[]): Schema => ({ type: 'string', enum: [...words] });
export const described = (schema: Schema, description: string): Schema => ({ ...schema, description });

export function nullable(schema: Schema): Schema {
  if (schema === ANYTHING) return schema;
  if (schema.type === undefined || 'enum' in schema) return { anyOf: [schema, { type: 'null' }] };
  return { ...schema, type: [schema.type, 'null'].flat() };
}

/** An answer's object. A later release may add keys to it. */
export function objectOf(required: Schemas, optional: Schemas = {}): Schema {
  const names = Object.keys(required);
  return {
    type: 'object',
    properties: { ...required, ...optional },
    ...(names.length > 0 && { required: names }),
  };
}

/** A request's object, in which any other key is refused. */
export function closedObjectOf(required: Schemas, optional?: Schemas): Schema {
  return { ...objectOf(required, optional), additionalProperties: false };
}
