import { Environment, type ASTNode, type ParseResult } from '@marcbachmann/cel-js';
import { messageOf } from '../schema/errors.js';
import { sourceOf, type Expression } from '../schema/expression.js';
import type { StoredField } from '../schema/object.js';
import { show } from '../schema/wording.js';
import { contextReader, readsActor, type CelInput } from './cel-context.js';
import { holdsDecimals } from './cel-decimals.js';
import { celClock, celEnvironment } from './cel-environment.js';
import { CelRewriter } from './cel-rewrite.js';
import { OWN } from './cel-standard.js';
import { readKey } from './cel-tree.js';
import { CelTypes, describeType } from './cel-types.js';
import { CelUses, type CelScope, type FieldsRead } from './cel-uses.js';
import { findInputs, isUntyped } from './computed-field.js';

export interface CelProgram {
  readonly source: string;
  readonly tree: ASTNode;
  readonly types: CelTypes;
  /** The fields that it names, of `record` or of `previous`. */
  readonly fields: readonly StoredField[];
  /** The stored fields that its value rests on: through formulas too, and the lookups whose targets it reads. */
  readonly reads: readonly string[];
  /** The summaries that its value rests on. */
  readonly summaries: readonly string[];
  /** Whether it reads any of them through `previous`. */
  readonly readsPreviousSummaries: boolean;
  /** What it reads of each lookup's target. */
  readonly related: ReadonlyMap<string, FieldsRead>;
  readonly readsActor: boolean;
  /** The value. Throws if it cannot be evaluated. */
  evaluate(input: CelInput): unknown;
  /** The value as a condition, or an Error that says why there is none. */
  test(input: CelInput): boolean | Error;
}

const LONGEST_SOURCE = 20_000;

/** Parses and checks an expression once. Throws an Error whose message says what is wrong with it. */
export function compileCel(expression: Expression, scope: CelScope, wanted?: 'bool'): CelProgram {
  const source = sourceOf(expression);
  if (source.length > LONGEST_SOURCE) throw new Error(`is over ${LONGEST_SOURCE} characters long.`);
  const tree = parseCel(source);
  const uses = new CelUses(tree, scope);
  const { related } = uses;
  const fields = [...new Set([...uses.record.values(), ...uses.previous.values()])];
  const types = new CelTypes(tree, uses.fieldReads);
  const { decimalKeys = [] } = scope;
  const isDecimal =
    scope.decimal ||
    decimalKeys.length > 0 ||
    [...uses.fieldReads.values(), ...fields].some((field) => holdsDecimals(field) || isUntyped(field));
  const mode = isDecimal ? 'decimal' : 'double';
  const rewritten = new CelRewriter(types, mode, (node) => mayGiveDecimalText(node, uses, decimalKeys)).print(
    tree,
  );
  const run = parse(celEnvironment(mode), rewritten);
  const checked = run.check();
  if (!checked.valid) throw notCel(checked.error);
  if (wanted && checked.type !== wanted && checked.type !== 'dyn') {
    throw new Error(`must give true or false, not a value of type ${checked.type}.`);
  }
  // A field that stands alone loads whatever its type, and is judged by its value.
  const type = uses.fieldReads.has(tree) ? 'dyn' : types.of(tree);
  if (wanted && type !== wanted && type !== 'dyn') {
    throw new Error(`must give true or false, not ${describeType(type)}.`);
  }

  const readContext = contextReader(uses, scope);
  const evaluate = (input: CelInput): unknown => {
    const context = readContext(input);
    celClock.now = input.now;
    return run(context);
  };

  const test = (input: CelInput): boolean | Error => {
    try {
      const value = evaluate(input);
      return typeof value === 'boolean' ? value : new Error(`it gave ${show(value)}, not true or false`);
    } catch (error) {
      return new Error(describeCelError(error));
    }
  };
  const { reads, summaries } = findInputs([
    ...fields,
    ...[...related.keys()].map((name) => scope.fields!.get(name)!),
  ]);
  return {
    source,
    tree,
    types,
    fields,
    reads,
    summaries,
    readsPreviousSummaries: findInputs(uses.previous.values()).summaries.length > 0,
    related,
    readsActor: readsActor(uses),
    evaluate,
    test,
  };
}

/** A decimal is held as text, and where no field says which values are decimals, any that spells one is taken as one. */
function mayGiveDecimalText(node: ASTNode, { fieldReads }: CelUses, decimalKeys: readonly string[]): boolean {
  const field = fieldReads.get(node);
  const key = readKey(node);
  return (field !== undefined && isUntyped(field)) || (key !== undefined && decimalKeys.includes(key));
}

/** Why CEL failed, in one line, with each function under the name that the author knows. */
export const describeCelError = (error: unknown): string =>
  messageOf(error).split('\n', 1)[0]!.replaceAll(OWN, '');
const notCel = (error: unknown): Error => new Error(`is not valid CEL: ${describeCelError(error)}.`);

let parser: Environment | undefined;

/** The tree of an expression as its author wrote it. */
export function parseCel(source: string): ASTNode {
  parser ??= new Environment({ limits: { maxAstNodes: 5000, maxDepth: 100 } });
  return parse(parser, source).ast;
}

function parse(environment: Environment, source: string): ParseResult {
  try {
    return environment.parse(source);
  } catch (error) {
    throw notCel(error);
  }
}
