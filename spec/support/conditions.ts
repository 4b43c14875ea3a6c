import { compile, ObjectSchema } from 'writegate';

/** Compiles a condition into a function that gives its value for a write, or the message that says why it has none. */
export function compileCondition(fields, condition) {
  const validations = [{ type: 'script', name: 'r', severity: 'info', condition, message: 'held' }];
  const hooks = compile(ObjectSchema.create({ name: 'o', fields, validations }));
  return (values, previous?) => {
    const { warnings } = previous
      ? hooks.beforeUpdate({ id: 'a', ...previous }, values)
      : hooks.beforeInsert(values);
    if (warnings.length === 0) return false;
    return warnings[0].message === 'held' ? true : warnings[0].message;
  };
}

export const verdict = (fields, condition, values, previous?) =>
  compileCondition(fields, condition)(values, previous);
