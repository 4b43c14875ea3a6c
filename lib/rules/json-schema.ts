import { Ajv, type AnySchemaObject, type Options } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { compilePattern } from './patterns.js';

/** Where a value departs from a JSON Schema. `path` is a JSON Pointer. */
export interface Mismatch {
  path: string;
  message: string;
}

const MOST_REPORTED = 20;

const regExp = Object.assign(
  // Ajv tells patterns apart by their text.
  (pattern: string) => ({ test: compilePattern(pattern), toString: () => pattern }),
  { code: 're2' },
);
const OPTIONS: Options = {
  allErrors: true,
  ownProperties: true,
  addUsedSchema: false,
  strictTypes: false,
  strictTuples: false,
  code: { regExp },
};

let draft7: Ajv | undefined;
let draft2020: Ajv | undefined;

/** Compiles a JSON Schema (draft 7, or 2020-12 if it says so). Throws if it has a fault or an unknown keyword. */
export function compileJsonSchema(schema: object): (value: unknown) => Mismatch[] {
  const { $schema, $async } = schema as AnySchemaObject;
  if ($async) throw new Error('$async schemas are not supported');
  const ajv = $schema?.includes('2020-12')
    ? (draft2020 ??= addFormats.default(new Ajv2020(OPTIONS)))
    : (draft7 ??= addFormats.default(new Ajv(OPTIONS)));
  const validate = ajv.compile(schema);
  return (value) => {
    if (validate(value)) return [];
    const errors = (validate.errors ?? []).slice(0, MOST_REPORTED);
    return errors.map(({ instancePath, message = 'is not valid' }) => ({ path: instancePath, message }));
  };
}
