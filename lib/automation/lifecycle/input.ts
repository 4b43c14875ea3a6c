// The input that a transition declares. Its fields are checked as those of a new record are.
import { compile, type CompiledObject } from '../../rules/compile.js';
import type { DraftContext } from '../../rules/hook-context.js';
import { SchemaError, type Problem, type SchemaProblem } from '../../schema/errors.js';
import { FIELD_KINDS, type FieldConfig } from '../../schema/field.js';
import { toInputObject, type InputFields } from '../../schema/input-object.js';
import type { Row } from '../../schema/row.js';
import { didYouMean, show } from '../../schema/wording.js';

/** These keys are about a stored value, and input is not stored in a column. */
const NOT_FOR_INPUT: readonly (keyof FieldConfig)[] = [
  'column',
  'readonly',
  'readonlyWhen',
  'system',
  'unique',
  'deleteBehavior',
  'trackHistory',
];

/** The paths start at `input`. */
export function findInputProblems(fields: InputFields): SchemaProblem[] {
  const problems: SchemaProblem[] = [];
  for (const [name, field] of Object.entries(fields)) {
    if (FIELD_KINDS[field.type] === 'virtual') {
      problems.push({
        path: `input.${name}.type`,
        message: `cannot be ${field.type}, since input is given.`,
      });
    }
    for (const key of NOT_FOR_INPUT) {
      if (field[key]) problems.push({ path: `input.${name}.${key}`, message: 'has no effect on input.' });
    }
  }
  if (problems.length > 0) return problems;
  try {
    compile(toInputObject(fields));
    return [];
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
    return error.problems.map(({ path, message }) => ({ path: path.replace(/^fields/, 'input'), message }));
  }
}

export class TransitionInput {
  private readonly compiled: CompiledObject;

  /** `accepted` are fields of the record, which the input may hold too. The record's own checks judge those. */
  constructor(
    fields: InputFields,
    private readonly accepted: readonly string[],
  ) {
    this.compiled = compile(toInputObject(fields));
  }

  get fields(): InputFields {
    return this.compiled.object.fields;
  }

  /** Gives the input with its defaults, and each value as a record would hold it. */
  check(given: Row, ctx: DraftContext): { input: Row; problems: Problem[] } {
    const { compiled, fields } = this;
    const declared = Object.entries(given).filter(([name]) => Object.hasOwn(fields, name));
    const draft = compiled.prepare(null, Object.fromEntries(declared), { actor: ctx.actor, now: ctx.now });
    compiled.judge(draft);
    return { input: { ...given, ...draft.values }, problems: draft.problems };
  }

  findUnknown(given: Row): Problem[] {
    const known = [...Object.keys(this.fields), ...this.accepted];
    const unknown = Object.keys(given).filter((name) => !known.includes(name));
    return unknown.map((field) => ({
      field,
      code: 'unknown_field',
      message: `${show(field)} is not part of this input.${didYouMean(field, known)}`,
    }));
  }
}
