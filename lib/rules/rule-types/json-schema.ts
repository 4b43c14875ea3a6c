import { messageOf } from '../../schema/errors.js';
import { compileJsonSchema } from '../json-schema.js';
import { parseJson } from '../patterns.js';
import type { RuleType } from './rule-type.js';

export const jsonSchema: RuleType<'json_schema'> = ({ field, schema }, site) => {
  const holdsText = site.field('field', field)?.kind === 'text';
  let mismatches: ReturnType<typeof compileJsonSchema>;
  try {
    mismatches = compileJsonSchema(schema);
  } catch (error) {
    site.refuse('schema', `does not compile: ${messageOf(error)}.`);
    return undefined;
  }
  return {
    reads: [field],
    judge({ values }) {
      const supplied = values[field];
      if (supplied === undefined || supplied === null || (holdsText && supplied === '')) return undefined;
      const value = holdsText ? parseJson(supplied as string) : supplied;
      if (value === undefined) return site.violation(field, 'invalid_json', `${field} is not valid JSON.`);
      const errors = mismatches(value);
      if (errors.length === 0) return undefined;
      const message = `${errors.map(({ path, message }) => `${field}${path} ${message}`).join('; ')}.`;
      return site.violation(field, 'json_schema_violation', message, { errors });
    },
  };
};
