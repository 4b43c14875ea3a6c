import type { ProblemCode } from '../../schema/error-codes.js';
import type { Expression } from '../../schema/expression.js';
import type { StoredField } from '../../schema/object.js';
import type { Branch, WriteEvent } from '../../schema/rule.js';
import type { Problem } from '../../schema/errors.js';
import type { CelProgram } from '../cel.js';
import type { Draft } from '../draft.js';

/** A rule, ready to judge drafts. */
export interface Check {
  /** The fields whose values the verdict rests on. */
  readonly reads: readonly string[];
  judge(draft: Draft): Problem | undefined;
}

/** What a rule type is given to compile one rule. Each `key` is a path within the rule. */
export interface RuleSite {
  /** The events of the outermost rule. */
  readonly events: readonly WriteEvent[];
  /** The object's master-detail fields. */
  readonly parentLookups: readonly string[];
  /** Reports a fault in the definition. */
  refuse(key: string, message: string): void;
  /** The stored field of this name. A missing one is reported. */
  field(key: string, name: string): StoredField | undefined;
  /** Whether this is the name of a formula or a summary. */
  isComputed(name: string): boolean;
  /** A compiled condition. One that does not compile is reported. */
  condition(key: string, expression: Expression): CelProgram | undefined;
  branch(key: string, rule: unknown): Check | undefined;
  /** A violation of this rule, with the author's message if there is one. */
  violation(field: string, code: ProblemCode, message: string, constraint?: Problem['constraint']): Problem;
  /** The violation for a condition that gave no verdict. */
  unevaluable(field: string, cause: Error): Problem;
}

/** Compiles one type of rule. It gives undefined only after reporting a fault. */
export type RuleType<T extends Branch['type']> = (
  rule: Extract<Branch, { type: T }>,
  site: RuleSite,
) => Check | undefined;
