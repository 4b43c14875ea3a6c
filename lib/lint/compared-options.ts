// Finds where a condition compares a select with a value that it can never be given.
import type { ASTNode } from '@marcbachmann/cel-js';
import { listChildren, readMacro } from '../rules/cel-tree.js';
import { CelUses, type CelScope } from '../rules/cel-uses.js';
import { parseCel } from '../rules/cel.js';
import { isCel, sourceOf, splitCondition, type Expression } from '../schema/expression.js';
import { listOptions, listOptionValues } from '../schema/field.js';
import type { CheckedObject, StoredField } from '../schema/object.js';
import type { Branch } from '../schema/rule.js';
import { closest, formatList, show } from '../schema/wording.js';

type Fields = ReadonlyMap<string, StoredField>;
/** The field whose options a part of a condition gives. */
type Selects = ReadonlyMap<ASTNode, StoredField>;

function listRuleConditions(rule: Branch | undefined, path: string): [string, Expression][] {
  if (rule?.type === 'script' || rule?.type === 'cross_field') return [[`${path}.condition`, rule.condition]];
  if (rule?.type !== 'conditional') return [];
  return [
    [`${path}.when`, rule.when],
    ...listRuleConditions(rule.then, `${path}.then`),
    ...listRuleConditions(rule.otherwise, `${path}.otherwise`),
  ];
}

/** Each CEL expression in an object, with its path. */
export function listExpressions({ fields, validations = [] }: CheckedObject): [string, Expression][] {
  const expressions = validations.flatMap((rule, i) => listRuleConditions(rule, `validations[${i}]`));
  for (const [name, field] of Object.entries(fields)) {
    const add = (key: string, expression: Expression | undefined): void => {
      if (expression !== undefined) expressions.push([`fields.${name}.${key}`, expression]);
    };
    for (const key of ['requiredWhen', 'readonlyWhen'] as const) {
      add(key, field[key] && splitCondition(field[key]).condition);
    }
    listOptions(field).forEach(({ visibleWhen }, i) => add(`options[${i}].visibleWhen`, visibleWhen));
    add('expression', field.expression);
    if (isCel(field.defaultValue)) add('defaultValue', field.defaultValue);
  }
  return expressions;
}

/** The select that one side of a comparison gives an option of. `bound` has the variables that range over one. */
function findSelect(node: ASTNode, reads: Selects, bound: Fields): StoredField | undefined {
  if (node.op === 'id') return bound.get(node.args);
  const field = reads.get(node);
  return field?.kind === 'option' ? field : undefined;
}

/** Each select in a comparison under `node`, with what it is compared with. */
function* findComparisons(node: ASTNode, reads: Selects, bound: Fields): Generator<[StoredField, ASTNode]> {
  const macro = readMacro(node);
  if (macro) {
    const inner = new Map(bound);
    const range = reads.get(macro.source);
    if (range?.kind === (macro.name === 'bind' ? 'option' : 'options')) inner.set(macro.variable, range);
    else inner.delete(macro.variable);
    yield* findComparisons(macro.source, reads, bound);
    for (const child of macro.body) yield* findComparisons(child, reads, inner);
    return;
  }
  if (node.op === '==' || node.op === '!=') {
    for (const [i, side] of node.args.entries()) {
      const select = findSelect(side, reads, bound);
      if (select) yield [select, node.args[1 - i]!];
    }
  }
  if (node.op === 'in') {
    const [value, list] = node.args;
    const select = findSelect(value, reads, bound);
    if (select && list.op === 'list') for (const item of list.args) yield [select, item];
    const multiple = reads.get(list);
    if (multiple?.kind === 'options') yield [multiple, value];
  }
  for (const child of listChildren(node)) yield* findComparisons(child, reads, bound);
}

function adviseOn(value: unknown, options: readonly string[]): string {
  const meant = closest(String(value), options);
  return meant === undefined ? `Its options are: ${formatList(options)}.` : `Did you mean ${show(meant)}?`;
}

/** A warning for each literal that an expression compares with a select that lacks it. The expression must load. */
export function findUnknownOptions(
  expression: Expression,
  scope: CelScope,
): { message: string; hint: string }[] {
  const tree = parseCel(sourceOf(expression));
  const { fieldReads } = new CelUses(tree, scope);
  return [...findComparisons(tree, fieldReads, new Map())].flatMap(([{ name, definition }, other]) => {
    const options = listOptionValues(definition);
    if (other.op !== 'value' || other.args === null || options.length === 0) return [];
    if (options.includes(other.args as string)) return [];
    const message = `${name} is compared with ${show(other.args)}, which is not one of its options.`;
    return [{ message, hint: adviseOn(other.args, options) }];
  });
}
