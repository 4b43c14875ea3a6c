import { messageOf } from '../../schema/errors.js';
import { show } from '../../schema/wording.js';
import { compilePattern, FORMATS } from '../patterns.js';
import type { RuleType } from './rule-type.js';

export const format: RuleType<'format'> = ({ field, regex, format: named }, site) => {
  const kind = site.field('field', field)?.kind;
  const tests: { noun: string; test(text: string): boolean }[] = [];
  if (regex === undefined && named === undefined) site.refuse('regex', 'or format is required.');
  try {
    if (regex !== undefined) tests.push({ noun: `text that matches ${regex}`, test: compilePattern(regex) });
  } catch (error) {
    site.refuse('regex', `does not compile as RE2, which has no lookaround: ${messageOf(error)}.`);
  }
  // A JSON field holds parsed values, which are JSON already.
  if (named && !(named === 'json' && kind === 'json')) tests.push(FORMATS[named]);

  return {
    reads: [field],
    judge({ values }) {
      for (const value of [values[field]].flat()) {
        if (value === undefined || value === null || value === '') continue;
        const text = typeof value === 'string' ? value : JSON.stringify(value);
        const failed = tests.find((candidate) => !candidate.test(text));
        if (!failed) continue;
        const constraint = { ...(regex !== undefined && { regex }), ...(named && { format: named }) };
        const message = `${field} must be ${failed.noun}, not ${show(value)}.`;
        return site.violation(field, 'invalid_format', message, constraint);
      }
      return undefined;
    },
  };
};
