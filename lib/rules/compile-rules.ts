import { Type } from '@sinclair/typebox';
import { messageOf, type Problem, type SchemaProblem } from '../schema/errors.js';
import { splitCondition, type Expression, type FieldCondition } from '../schema/expression.js';
import { listOptions, listRetired } from '../schema/field.js';
import { RULE_SHAPES } from '../schema/object-shape.js';
import type { StoredField } from '../schema/object.js';
import type { Branch, Rule, WriteEvent } from '../schema/rule.js';
import { pathTo, shapeProblems, wordShape } from '../schema/shape.js';
import { didYouMean, show } from '../schema/wording.js';
import { compileCel, type CelProgram } from './cel.js';
import { listParentLookups, type CelScope } from './cel-uses.js';
import type { ReadableFields } from './computed-field.js';
import { withParents } from './draft.js';
import { checkReadonlyWhen, checkRequiredWhen, checkVisibleWhen } from './field-conditions.js';
import { findNeeds, mergeNeeds, type Needs } from './needs.js';
import { checkRetired } from './retired.js';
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
/** These judge the values that a write gives, and a delete gives none. */
const NOT_FOR_DELETES: readonly Rule['type'][] = ['state_machine', 'format', 'json_schema'];

/** A check, with when it runs and whether it blocks. */
export interface CompiledRule extends Check {
  readonly events: readonly WriteEvent[];
  readonly blocks: boolean;
  readonly needs: Needs;
}

/** What a branch takes from the rules around it. */
type Outer = Pick<Branch, 'name' | 'message' | 'events'>;

/** Compiles an object's rules and its fields' conditions, adding each fault that it finds to `problems`. */
export class RuleCompiler {
  /** Whether any condition so far, even that of an inactive rule, reads a lookup's target. */
  readsTargets = false;
  private readonly fields: ReadonlyMap<string, StoredField>;
  private readonly parentLookups: readonly string[];

  constructor(
    private readonly scope: CelScope & ReadableFields,
    private readonly problems: SchemaProblem[],
  ) {
    this.fields = scope.fields;
    this.parentLookups = listParentLookups(scope.fields);
  }

  /** The active rules, in the order that they run. */
  compile(validations: readonly unknown[]): CompiledRule[] {
    const names = new Set<string>();
    const governed = new Set<string>();
    const compiled: (CompiledRule & { priority: number })[] = [];
    validations.forEach((given, i) => {
      const path = pathTo('validations', i);
      if (!this.isRule(given, path)) return;
      const { name, events = BOTH, priority = 100, severity = 'error', active } = given;
      const programs: CelProgram[] = [];
      const site = this.site(path, given, programs);
      if (name === undefined) site.refuse('name', 'is required.');
      else if (names.has(name)) site.refuse('name', `${show(name)} is the name of another rule.`);
      else names.add(name);
      if (given.type === 'state_machine' && active !== false) {
        if (governed.has(given.field)) site.refuse('field', `${given.field} already has a state machine.`);
        governed.add(given.field);
      }
      const check = this.check(given, site);
      if (check)
        compiled.push({ ...this.withNeeds(check, programs), events, priority, blocks: severity === 'error' });
    });
    const conditions = [...this.fields.values()].flatMap((field) => this.fieldConditions(field));
    const retirements = [...this.fields.values()].flatMap((field) => this.retirements(field));
    return [...conditions, ...compiled.sort((a, b) => a.priority - b.priority), ...retirements];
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
    if (site.events.includes('delete') && NOT_FOR_DELETES.includes(rule.type)) {
      site.refuse('type', `${rule.type} has nothing to judge in a delete. Use a script for that event.`);
    }
    const check = (RULE_TYPES[rule.type] as RuleType<Branch['type']>)(rule, site);
    return rule.active === false ? undefined : check;
  }

  /** Adds what a check's conditions need. A record that moves to another parent must pass against both. */
  private withNeeds(
    check: Check,
    programs: readonly CelProgram[],
    isOnStored = false,
  ): Check & { needs: Needs } {
    const { parentLookups } = this;
    const needsFormer = (lookup: string): boolean => isOnStored || parentLookups.includes(lookup);
    const needs = mergeNeeds(programs.map((program) => findNeeds(program, needsFormer)));
    const read = parentLookups.filter((name) => needs.related.some(({ lookup }) => lookup === name));
    if (read.length === 0) return { ...check, needs };
    return {
      reads: check.reads,
      needs,
      judge(draft) {
        const atFormerParent = withParents(draft, draft.previousRelated, read);
        return check.judge(draft) ?? (atFormerParent && check.judge(atFormerParent));
      },
    };
  }

  /** Each condition that the rule compiles is added to `programs`. */
  private site(path: string, { name, message, events = BOTH }: Outer, programs: CelProgram[]): RuleSite {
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
      parentLookups: this.parentLookups,
      refuse,
      violation,
      unevaluable: (field, cause) => {
        const subject = name === undefined ? `The condition on ${field}` : `Rule ${name}`;
        const text = `${subject} could not be evaluated: ${cause.message}.`;
        // The author's message says why the rule refuses, which is not what has happened here.
        return { ...violation(field, 'rule_violation', text, { reason: 'unevaluable' }), message: text };
      },
      field: (key, field) => {
        const found = this.fields.get(field);
        if (!found)
          refuse(key, `${show(field)} is not a stored field.${didYouMean(field, this.fields.keys())}`);
        return found;
      },
      isComputed: (field) => this.scope.computed?.names.includes(field) === true,
      condition: (key, expression: Expression) => {
        try {
          const program = compileCel(expression, this.scope, 'bool');
          programs.push(program);
          if (program.related.size > 0) this.readsTargets = true;
          return program;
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
          this.site(at, { name: rule.name ?? name, message: rule.message ?? message, events }, programs),
        );
      },
    };
  }

  private retirements({ name, definition }: StoredField): CompiledRule[] {
    const retired = listRetired(definition);
    if (retired.length === 0) return [];
    return [{ ...this.withNeeds(checkRetired(name, retired), []), events: BOTH, blocks: true }];
  }

  private fieldConditions({ name, definition }: StoredField): CompiledRule[] {
    const rules: CompiledRule[] = [];
    const add = (
      key: string,
      given: FieldCondition | undefined,
      events: readonly WriteEvent[],
      build: (condition: CelProgram, site: RuleSite) => Check,
    ): void => {
      if (given === undefined) return;
      const { condition, message } = splitCondition(given);
      const site = this.site(pathTo('fields', name), { message }, []);
      const program = site.condition(key, condition);
      if (!program) return;
      const check = this.withNeeds(build(program, site), [program], key === 'readonlyWhen');
      rules.push({ ...check, events, blocks: true });
    };
    add('requiredWhen', definition.requiredWhen, BOTH, (...parts) => checkRequiredWhen(name, ...parts));
    add('readonlyWhen', definition.readonlyWhen, ['update'], (...parts) => checkReadonlyWhen(name, ...parts));
    for (const [i, { value, visibleWhen }] of listOptions(definition).entries()) {
      add(`options[${i}].visibleWhen`, visibleWhen, BOTH, (...parts) =>
        checkVisibleWhen(name, value, ...parts),
      );
    }
    return rules;
  }
}
