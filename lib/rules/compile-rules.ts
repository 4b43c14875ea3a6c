import { Type } from '@sinclair/typebox';
import { messageOf, type Problem, type SchemaProblem } from '../schema/errors.js';
import type { Expression } from '../schema/expression.js';
import { RULE_SHAPES } from '../schema/object-shape.js';
import type { StoredField } from '../schema/object.js';
import { isBlank, sameValue } from '../schema/row.js';
import type { Branch, Rule, WriteEvent } from '../schema/rule.js';
import { pathTo, shapeProblems, wordShape } from '../schema/shape.js';
import { didYouMean, show } from '../schema/wording.js';
import { compileCel } from './cel.js';
import { toProblem, valueAfter } from './draft.js';
import { REQUIRED } from './prepare.js';
import { conditional } from './rule-types/conditional.js';
import { format } from './rule-types/format.js';
import { jsonSchema } from './rule-types/json-schema.js';
import type { Check, RuleSite, RuleType } from './rule-types/rule-type.js';
import { crossField, script } from './rule-types/script.js';
import { stateMachine } from './rule-types/state-machine.js';

const RULE_TYPES: { [T in Rule['type']]: RuleType<T> } = {
  state_machine: stateMachine,
  script,
  cross_field: crossField,
  format,
  json_schema: jsonSchema,
  conditional,
};

const Typed = Type.Object({ type: wordShape(Object.keys(RULE_TYPES)) });
const BOTH: readonly WriteEvent[] = ['insert', 'update'];

/** A check, with when it runs and whether it blocks. */
export interface CompiledRule extends Check {
  readonly events: readonly WriteEvent[];
  readonly blocks: boolean;
}

/** What a branch takes from the rules around it. */
type Outer = Pick<Branch, 'name' | 'message' | 'events'>;

/** Compiles an object's rules and its fields' conditions, adding each fault that it finds to `problems`. */
export class RuleCompiler {
  constructor(
    private readonly fields: ReadonlyMap<string, StoredField>,
    private readonly problems: SchemaProblem[],
  ) {}

  /** The active rules, in the order that they run. */
  compile(validations: readonly unknown[]): CompiledRule[] {
    const names = new Set<string>();
    const governed = new Set<string>();
    const compiled: (CompiledRule & { priority: number })[] = [];
    validations.forEach((given, i) => {
      const path = pathTo('validations', i);
      if (!this.isRule(given, path)) return;
      const { name, events = BOTH, priority = 100, severity = 'error', active } = given;
      const site = this.site(path, given);
      if (name === undefined) site.refuse('name', 'is required.');
      else if (names.has(name)) site.refuse('name', `${show(name)} is the name of another rule.`);
      else names.add(name);
      if (given.type === 'state_machine' && active !== false) {
        if (governed.has(given.field)) site.refuse('field', `${given.field} already has a state machine.`);
        governed.add(given.field);
      }
      const check = this.check(given, site);
      if (check) compiled.push({ ...check, events, priority, blocks: severity === 'error' });
    });
    const conditions = [...this.fields.values()].flatMap((field) => this.fieldConditions(field));
    return [...conditions, ...compiled.sort((a, b) => a.priority - b.priority)];
  }

  private isRule(given: unknown, path: string): given is Branch {
    const untyped = shapeProblems(Typed, given, path);
    const faults =
      untyped.length > 0 ? untyped : shapeProblems(RULE_SHAPES[(given as Rule).type], given, path);
    this.problems.push(...faults);
    return faults.length === 0;
  }

  /** An inactive rule is compiled all the same, so that switching it on holds no surprise. */
  private check(rule: Branch, site: RuleSite): Check | undefined {
    const check = (RULE_TYPES[rule.type] as RuleType<Branch['type']>)(rule, site);
    return rule.active === false ? undefined : check;
  }

  private site(path: string, { name, message, events = BOTH }: Outer): RuleSite {
    const refuse = (key: string, text: string): void => {
      this.problems.push({ path: pathTo(path, key), message: text });
    };
    const violation: RuleSite['violation'] = (field, code, text, constraint): Problem => ({
      field,
      code,
      message: message ?? text,
      ...(name !== undefined && { rule: name }),
      ...(constraint && { constraint }),
    });
    return {
      events,
      refuse,
      violation,
      unevaluable: (field, cause) => ({
        ...violation(field, 'rule_violation', '', { reason: 'unevaluable' }),
        message: `${name === undefined ? `The condition on ${field}` : `Rule ${name}`} could not be evaluated: ${cause.message}.`,
      }),
      field: (key, field) => {
        const found = this.fields.get(field);
        if (!found)
          refuse(key, `${show(field)} is not a stored field.${didYouMean(field, this.fields.keys())}`);
        return found;
      },
      condition: (key, expression: Expression) => {
        try {
          return compileCel(expression, { fields: this.fields }, 'bool');
        } catch (error) {
          refuse(key, messageOf(error));
          return undefined;
        }
      },
      branch: (key, rule) => {
        const at = pathTo(path, key);
        if (!this.isRule(rule, at)) return undefined;
        return this.check(
          rule,
          this.site(at, { name: rule.name ?? name, message: rule.message ?? message, events }),
        );
      },
    };
  }

  private fieldConditions({ name, definition }: StoredField): CompiledRule[] {
    const site = this.site(pathTo('fields', name), {});
    const rules: CompiledRule[] = [];
    const required =
      definition.requiredWhen !== undefined && site.condition('requiredWhen', definition.requiredWhen);
    if (required) {
      const judge: Check['judge'] = (draft) => {
        const verdict = isBlank(valueAfter(draft, name)) && required.test(draft);
        if (verdict instanceof Error) return site.unevaluable(name, verdict);
        return verdict ? toProblem(name, REQUIRED) : undefined;
      };
      rules.push({ reads: [name, ...required.reads], events: BOTH, blocks: true, judge });
    }
    const locked =
      definition.readonlyWhen !== undefined && site.condition('readonlyWhen', definition.readonlyWhen);
    if (locked) {
      const judge: Check['judge'] = (draft) => {
        const changed = !sameValue(valueAfter(draft, name), draft.previous?.[name]);
        const verdict = changed && locked.test({ ...draft, values: {} });
        if (verdict instanceof Error) return site.unevaluable(name, verdict);
        const message = `${name} cannot be changed while ${locked.source}.`;
        return verdict ? site.violation(name, 'field_locked', message) : undefined;
      };
      rules.push({ reads: [name, ...locked.reads], events: ['update'], blocks: true, judge });
    }
    return rules;
  }
}
