import type { Actor } from '../schema/actor.js';
import { messageOf } from '../schema/errors.js';
import { sourceOf, type Expression } from '../schema/expression.js';
import type { Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { celClock, celEnvironment, SAFE_MATCHES } from './cel-environment.js';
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
  const uses = new CelUses(scope, source);
  uses.visit(parse(source).ast, []);
  const run = parse(uses.safeSource());
  const checked = run.check();
  if (!checked.valid) throw notCel(checked.error);
  if (wanted && checked.type !== wanted && checked.type !== 'dyn') {
    throw new Error(`must give true or false, not a value of type ${checked.type}.`);
  }

  const readers = (names: Set<string>): [string, (value: unknown) => unknown][] =>
    [...names].map((name) => [name, celReader(scope.fields!.get(name)!)]);
  const recordReaders = readers(uses.record);
  const previousReaders = readers(uses.previous);
  const others = (scope.variables ?? []).filter((name) => uses.variables.has(name));
  const readsActor = uses.variables.has('actor');

  const evaluate = ({ previous, values, event, actor, now, variables }: CelInput): unknown => {
    const record: Row = {};
    const before: Row = {};
    for (const [name, read] of recordReaders) {
      const value = values?.[name];
      record[name] = read(value === undefined ? previous?.[name] : value);
    }
    for (const [name, read] of previousReaders) before[name] = read(previous?.[name]);
    const context: Row = { record, previous: before, event: event ?? (previous ? 'update' : 'insert') };
    if (readsActor) context.actor = toCel({ id: null, ...actor, isSystem: actor?.isSystem === true });
    for (const name of others) context[name] = toCel(variables?.[name]);
    celClock.now = now;
    return run(context);
  };
  const test = (input: CelInput): boolean | Error => {
    try {
      const value = evaluate(input);
      return typeof value === 'boolean' ? value : new Error(`it gave ${show(value)}, not true or false`);
    } catch (error) {
      return new Error(firstLine(error));
    }
  };
  return { source, reads: [...new Set([...uses.record, ...uses.previous])], evaluate, test };
}

const firstLine = (error: unknown): string =>
  messageOf(error).split('\n', 1)[0]!.replaceAll(SAFE_MATCHES, 'matches');
const notCel = (error: unknown): Error => new Error(`is not valid CEL: ${firstLine(error)}.`);

function parse(source: string): ReturnType<ReturnType<typeof celEnvironment>['parse']> {
  try {
    return celEnvironment().parse(source);
  } catch (error) {
    throw notCel(error);
  }
}
