import type { ASTNode } from '@marcbachmann/cel-js';
import { messageOf } from '../schema/errors.js';
import type { StoredField } from '../schema/object.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { SAFE_MATCHES } from './cel-environment.js';
import { compilePattern } from './patterns.js';

/** What an expression may read. */
export interface CelScope {
  /** With these, it sees `record`, `previous`, `event` and `actor`. */
  readonly fields?: ReadonlyMap<string, StoredField>;
  /** Other variables, whose values come in `CelInput.variables`. */
  readonly variables?: readonly string[];
}

const WRITE_VARIABLES = ['record', 'previous', 'event', 'actor'];
const TYPE_NAMES = 'bool bytes double google int list map null_type string type uint cel'.split(' ');
const BINDING_MACROS = new Set(['all', 'exists', 'exists_one', 'map', 'filter', 'bind']);

const isNode = (value: unknown): value is ASTNode =>
  typeof value === 'object' && value !== null && 'op' in value;

/** What an expression reads and calls, found by walking its tree. */
export class CelUses {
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
    if (node.op === 'id') return this.noteVariable(node.args, bound);
    if ((node.op === '.' || node.op === '[]') && this.noteFieldRead(node.args[0], node.args[1], bound))
      return;
    if (node.op === 'call' && node.args[0] === 'matches') this.noteMatchCall(node.start, node.args[1][1]);
    if (node.op === 'rcall') {
      const [name, receiver, [first, ...rest]] = node.args;
      if (name === 'matches') this.noteMatchCall(receiver.end, first);
      if (BINDING_MACROS.has(name) && first?.op === 'id') {
        this.visit(receiver, bound);
        return rest.forEach((child) => this.visit(child, [...bound, first.args]));
      }
    }
    for (const child of ([node.args] as unknown[]).flat(3)) if (isNode(child)) this.visit(child, bound);
  }

  /** Notes `record.name` or `previous['name']`, and answers whether the access was one of those. */
  private noteFieldRead(owner: ASTNode, key: string | ASTNode, bound: readonly string[]): boolean {
    const name: unknown = typeof key === 'string' ? key : key.op === 'value' && key.args;
    const fields = owner.op === 'id' ? this.fieldsReadFrom(owner.args, bound) : undefined;
    if (!fields || typeof name !== 'string') return false;
    fields.add(this.requireField(name));
    return true;
  }

  private fieldsReadFrom(name: string, bound: readonly string[]): Set<string> | undefined {
    if (!this.scope.fields || bound.includes(name)) return undefined;
    return name === 'record' || name === 'previous' ? this[name] : undefined;
  }

  private requireField(name: string): string {
    const fields = this.scope.fields!;
    if (fields.has(name)) return name;
    throw new Error(`reads ${show(name)}, which is not a stored field.${didYouMean(name, fields.keys())}`);
  }

  private noteVariable(name: string, bound: readonly string[]): void {
    if (bound.includes(name) || TYPE_NAMES.includes(name)) return;
    const { fields, variables = [] } = this.scope;
    const known = [...(fields ? WRITE_VARIABLES : []), ...variables];
    if (!known.includes(name)) {
      const hint = fields?.has(name) ? ` Did you mean record.${name}?` : didYouMean(name, known);
      throw new Error(`reads ${show(name)}, but its variables are: ${formatList(known)}.${hint}`);
    }
    this.variables.add(name);
    // A record that is passed whole may have any field read from it.
    for (const field of fields?.keys() ?? []) this.fieldsReadFrom(name, bound)?.add(field);
  }

  private noteMatchCall(from: number, pattern: ASTNode | undefined): void {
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
