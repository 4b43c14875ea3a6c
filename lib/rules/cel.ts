import type { ASTNode } from '@marcbachmann/cel-js';
import type { Actor } from '../schema/actor.js';
import { messageOf } from '../schema/errors.js';
import { sourceOf, type Expression } from '../schema/expression.js';
import type { StoredField } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { celClock, celEnvironment, SAFE_MATCHES } from './cel-environment.js';
import { celReader, toCel } from './cel-values.js';
import { compilePattern } from './patterns.js';

/** What an expression may read. */
export interface CelScope {
  /** With these, it sees `record`, `previous`, `event` and `actor`. */
  readonly fields?: ReadonlyMap<string, StoredField>;
  /** Other variables, whose values come in `CelInput.variables`. */
  readonly variables?: readonly string[];
}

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
const WRITE_VARIABLES = ['record', 'previous', 'event', 'actor'];
const TYPE_NAMES = 'bool bytes double google int list map null_type string type uint cel'.split(' ');
const BINDING_MACROS = new Set(['all', 'exists', 'exists_one', 'map', 'filter', 'bind']);

/** Parses and checks an expression once. Throws an Error whose message says what is wrong with it. */
export function compileCel(expression: Expression, scope: CelScope, wanted?: 'bool'): CelProgram {
  const source = sourceOf(expression);
  if (source.length > LONGEST_SOURCE) throw new Error(`is over ${LONGEST_SOURCE} characters long.`);
  const uses = new Uses(scope, source);
  uses.visit(parse(source).ast, []);
  const run = parse(uses.safeSource());
  const checked = run.check();
  if (!checked.valid) throw notCel(checked.error);
  if (wanted && checked.type !== wanted && checked.type !== 'dyn') {
    throw new Error(`must give true or false, not a value of type ${checked.type}.`);
  }

  const readers = (names: Set<string>): [string, (value: unknown) => unknown][] =>
    [...names].map((name) => [name, celReader(scope.fields!.get(name)!)]);
  const [ofRecord, ofPrevious] = [readers(uses.record), readers(uses.previous)];
  const others = (scope.variables ?? []).filter((name) => uses.variables.has(name));
  const readsActor = uses.variables.has('actor');

  const evaluate = ({ previous, values, event, actor, now, variables }: CelInput): unknown => {
    const record: Row = {};
    const before: Row = {};
    for (const [name, read] of ofRecord) {
      const value = values?.[name];
      record[name] = read(value === undefined ? previous?.[name] : value);
    }
    for (const [name, read] of ofPrevious) before[name] = read(previous?.[name]);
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

const isNode = (value: unknown): value is ASTNode =>
  typeof value === 'object' && value !== null && 'op' in value;

/** What an expression reads and calls, found by walking its tree. */
class Uses {
  readonly record = new Set<string>();
  readonly previous = new Set<string>();
  readonly variables = new Set<string>();
  private readonly matchCalls: number[] = [];

  constructor(
    private readonly scope: CelScope,
    private readonly source: string,
  ) {}

  /** The source, with each `matches` pointed at RE2. */
  safeSource(): string {
    return this.matchCalls
      .sort((a, b) => b - a)
      .reduce(
        (text, at) => text.slice(0, at) + SAFE_MATCHES + text.slice(at + 'matches'.length),
        this.source,
      );
  }

  visit(node: ASTNode, bound: readonly string[]): void {
    if (node.op === 'value') return;
    if (node.op === 'id') return this.variable(node.args, bound);
    if (node.op === '.' || node.op === '[]') {
      const [owner, key] = node.args;
      const name = typeof key === 'string' ? key : key.op === 'value' ? key.args : undefined;
      const fields = owner.op === 'id' ? this.fieldsOf(owner.args, bound) : undefined;
      if (fields && typeof name === 'string') return void fields.add(this.field(name));
    }
    if (node.op === 'call' && node.args[0] === 'matches') this.matchCall(node.start, node.args[1][1]);
    if (node.op === 'rcall') {
      const [name, receiver, [first, ...rest]] = node.args;
      if (name === 'matches') this.matchCall(receiver.end, first);
      if (BINDING_MACROS.has(name) && first?.op === 'id') {
        this.visit(receiver, bound);
        return rest.forEach((child) => this.visit(child, [...bound, first.args]));
      }
    }
    for (const child of ([node.args] as unknown[]).flat(3)) if (isNode(child)) this.visit(child, bound);
  }

  private fieldsOf(name: string, bound: readonly string[]): Set<string> | undefined {
    if (!this.scope.fields || bound.includes(name)) return undefined;
    return name === 'record' || name === 'previous' ? this[name] : undefined;
  }

  private field(name: string): string {
    const fields = this.scope.fields!;
    if (fields.has(name)) return name;
    throw new Error(`reads ${show(name)}, which is not a stored field.${didYouMean(name, fields.keys())}`);
  }

  private variable(name: string, bound: readonly string[]): void {
    if (bound.includes(name) || TYPE_NAMES.includes(name)) return;
    const { fields, variables = [] } = this.scope;
    const known = [...(fields ? WRITE_VARIABLES : []), ...variables];
    if (!known.includes(name)) {
      const hint = fields?.has(name) ? ` Did you mean record.${name}?` : didYouMean(name, known);
      throw new Error(`reads ${show(name)}, but its variables are: ${formatList(known)}.${hint}`);
    }
    this.variables.add(name);
    // A record that is passed whole may have any field read from it.
    for (const field of fields?.keys() ?? []) this.fieldsOf(name, bound)?.add(field);
  }

  private matchCall(from: number, pattern: ASTNode | undefined): void {
    // Only brackets, a dot, spaces and comments stand between a receiver and the method's name.
    const gap = /^(?:\/\/.*|[\s().])*/.exec(this.source.slice(from))![0];
    this.matchCalls.push(from + gap.length);
    if (pattern?.op !== 'value' || typeof pattern.args !== 'string') return;
    try {
      compilePattern(pattern.args);
    } catch (error) {
      throw new Error(`has a pattern that does not compile: ${messageOf(error)}.`, { cause: error });
    }
  }
}
