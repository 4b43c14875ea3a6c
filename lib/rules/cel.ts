import { Environment, type ASTNode, type ParseResult } from '@marcbachmann/cel-js';
import type { Actor } from '../schema/actor.js';
import { messageOf } from '../schema/errors.js';
import { sourceOf, type Expression } from '../schema/expression.js';
import type { Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { holdsDecimals } from './cel-decimals.js';
import { celClock, celEnvironment } from './cel-environment.js';
import { CelRewriter } from './cel-rewrite.js';
import { OWN } from './cel-standard.js';
import { CelTypes, describeType } from './cel-types.js';
import { CelUses, type CelScope } from './cel-uses.js';
import { celReader, toCel } from './cel-values.js';

export interface CelInput {
  /** The stored record. None means an insert. */
  readonly previous?: Row | null;
  /** Laid over `previous` to make `record`. */
  readonly values?: Row;
  /** Insert or update by default, going by `previous`. */
  readonly event?: string;
  readonly actor?: Actor;
  readonly now?: Date;
  readonly variables?: Row;
}

export interface CelProgram {
  readonly source: string;
  /** The fields that it reads, of `record` or of `previous`. */
  readonly reads: readonly string[];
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
  const reads = [...new Set([...uses.record, ...uses.previous])];
  const types = new CelTypes(tree, uses.fieldReads);
  const isDecimal = scope.decimal || reads.some((name) => holdsDecimals(scope.fields!.get(name)!));
  const mode = isDecimal ? 'decimal' : 'double';
  const rewritten = new CelRewriter(types, mode, scope.decimalKeys ?? []).print(tree);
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

  const readers = (names: Set<string>): [string, (value: unknown) => unknown][] =>
    [...names].map((name) => [name, celReader(scope.fields!.get(name)!)]);
  const recordReaders = readers(uses.record);
  const previousReaders = readers(uses.previous);
  const others = (scope.variables ?? []).filter((name) => uses.variables.has(name));
  const readsActor = uses.variables.has('actor') || uses.variables.has('current_user');

  const evaluate = ({ previous, values, event, actor, now, variables }: CelInput): unknown => {
    const record: Row = {};
    const before: Row = {};
    for (const [name, read] of recordReaders) {
      const value = values?.[name];
      record[name] = read(value === undefined ? previous?.[name] : value);
    }
    for (const [name, read] of previousReaders) before[name] = read(previous?.[name]);
    const context: Row = { record, previous: before, event: event ?? (previous ? 'update' : 'insert') };
    if (readsActor) {
      context.actor = toCel({ id: null, ...actor, isSystem: actor?.isSystem === true });
      context.current_user = context.actor;
    }
    for (const name of others) context[name] = toCel(variables?.[name]);
    celClock.now = now;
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
  return { source, reads, readsActor, evaluate, test };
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
