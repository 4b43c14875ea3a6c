// Spells an expression anew, so that it calls our functions wherever the library's would answer wrongly.
// All else is left to the library's operators, and costs what it did.
import type { ASTNode } from '@marcbachmann/cel-js';
import { parseIso } from '../schema/time.js';
import { DOUBLE_ARITHMETIC, fromDigits, isBig } from './cel-decimals.js';
import type { NumberMode } from './cel-environment.js';
import { DURATION, OWN, registeredName, TIME } from './cel-standard.js';
import { readTextLiteral } from './cel-tree.js';
import type { CelType, CelTypes } from './cel-types.js';

type Binary = Extract<ASTNode, { args: [ASTNode, ASTNode] }>;

/** Operators, from those that bind least. What is not listed binds most. */
const PRECEDENCE = [
  ['?:'],
  ['||'],
  ['&&'],
  ['==', '!='],
  ['<', '<=', '>', '>=', 'in'],
  ['+', '-'],
  ['*', '/', '%'],
  ['!_', '-_'],
];

function rank({ op }: ASTNode): number {
  const level = PRECEDENCE.findIndex((operators) => operators.includes(op));
  return level < 0 ? PRECEDENCE.length : level;
}

/** What each of these functions needs of its argument, in decimal mode. */
const DECIMAL_CONVERSIONS = new Map([
  ['string', (value: string) => `string(${OWN}big(${value}))`],
  ['double', (value: string) => `${OWN}double(${value})`],
  ['type', (value: string) => `type(${OWN}small(${value}))`],
]);

const mayBeDouble = (type: CelType): boolean => type === 'double' || type === 'key' || type === 'dyn';
const mayHoldItems = (type: CelType): boolean => type === 'dyn' || type.startsWith('list');
const isNull = (node: ASTNode): boolean => node.op === 'value' && node.args === null;

export class CelRewriter {
  constructor(
    private readonly types: CelTypes,
    private readonly mode: NumberMode,
    /** Whether a part may give a decimal as text. */
    private readonly mayGiveDecimalText: (node: ASTNode) => boolean,
  ) {}

  print(node: ASTNode): string {
    const text = this.printAsGiven(node);
    return this.mayGiveDecimalText(node) ? `${OWN}digits(${text})` : text;
  }

  /** Prints a part in a place where text is meant as text. */
  private printAsGiven(node: ASTNode): string {
    switch (node.op) {
      case 'value':
        return this.printLiteral(node);
      case 'id':
        return node.args;
      case '.':
      case '.?':
        return `${this.printOwner(node.args[0])}${node.op}${node.args[1]}`;
      case '[]':
      case '[?]':
        return `${this.printOwner(node.args[0])}[${this.printIndex(node.args[1])}]`;
      case 'list':
        return `[${this.printAll(node.args)}]`;
      case 'map':
        return `{${node.args.map(([key, value]) => `${this.print(key)}: ${this.print(value)}`).join(', ')}}`;
      case 'call':
        return this.printCall(...node.args);
      case 'rcall': {
        const [name, receiver, args] = node.args;
        return `${this.printOwner(receiver)}.${registeredName(name, args.length)}(${this.printAll(args)})`;
      }
      case '!_':
      case '-_':
        return node.op[0] + bracket(this.print(node.args), rank(node.args) < rank(node));
      case '?:': {
        const [test, yes, no] = node.args;
        return `${bracket(this.print(test), test.op === '?:')} ? ${this.print(yes)} : ${this.print(no)}`;
      }
      default:
        return this.printBinary(node);
    }
  }

  private printAll(nodes: readonly ASTNode[]): string {
    return nodes.map((node) => this.print(node)).join(', ');
  }

  private printLiteral({ args, input, start, end }: ASTNode): string {
    const text = input.slice(start, end);
    const outgrowsDouble = this.mode === 'decimal' && typeof args === 'number' && isBig(fromDigits(text));
    return outgrowsDouble ? `${OWN}digits("${text}")` : text;
  }

  private printOwner(node: ASTNode): string {
    return bracket(this.printAsGiven(node), rank(node) < PRECEDENCE.length);
  }

  private printIndex(node: ASTNode): string {
    const mayBeBig = this.mode === 'decimal' && mayBeDouble(this.types.of(node));
    return mayBeBig ? `${OWN}small(${this.print(node)})` : this.print(node);
  }

  private printCall(name: string, args: readonly ASTNode[]): string {
    const takesText = ['has', 'string', 'size', 'len', 'trim', 'upper', 'lower', 'matches'].includes(name);
    const printed = args.map((arg) => (takesText ? this.printAsGiven(arg) : this.print(arg))).join(', ');
    const convert = this.mode === 'decimal' && args.length === 1 && DECIMAL_CONVERSIONS.get(name);
    return convert ? convert(printed) : `${registeredName(name, args.length)}(${printed})`;
  }

  private printBinary(node: Binary): string {
    const [left, right] = node.args;
    const a = this.printOperand(left, right);
    const b = this.printOperand(right, left);
    if (node.op === 'in' && !this.isPlainSearch(left, right)) return `${OWN}in(${a}, ${b})`;
    if ((node.op === '==' || node.op === '!=') && this.mayCompareItems(left, right)) {
      return `${node.op === '!=' ? '!' : ''}${OWN}equals(${a}, ${b})`;
    }
    const first = this.needsBig(node, left) ? `${OWN}big(${a})` : bracket(a, rank(left) < rank(node));
    const second = this.needsBig(node, right) ? `${OWN}big(${b})` : bracket(b, rank(right) <= rank(node));
    const text = `${first} ${node.op} ${second}`;
    return this.isMisdeclaredSum(node) ? `dyn(${text})` : text;
  }

  private printOperand(node: ASTNode, other: ASTNode): string {
    const meetsText = ['string', 'key', 'list<string>'].includes(this.types.of(other));
    return meetsText ? this.printAsGiven(node) : this.print(node);
  }

  /** Whether an operand may be a double that must be made a decimal. The result of arithmetic is one already. */
  private needsBig({ op }: Binary, operand: ASTNode): boolean {
    if (this.mode !== 'decimal' || !(op in DOUBLE_ARITHMETIC) || operand.op in DOUBLE_ARITHMETIC)
      return false;
    return mayBeDouble(this.types.of(operand));
  }

  /** The library's own search is quicker, and is right where no time, decimal or uint can take part. */
  private isPlainSearch(value: ASTNode, list: ASTNode): boolean {
    const type = this.types.of(value);
    const text = readTextLiteral(value);
    if (text !== undefined && !parseIso(text)) return true;
    if (type === 'string' || type === 'key') return this.types.of(list).startsWith('list<');
    if (type !== 'double' || this.mode === 'decimal' || list.op !== 'list') return false;
    return list.args.every((item) => this.types.of(item) !== 'dyn');
  }

  private mayCompareItems(left: ASTNode, right: ASTNode): boolean {
    const sides = [left, right];
    if (sides.every((side) => this.types.of(side) === DURATION)) return true;
    return sides.every((side) => !isNull(side) && mayHoldItems(this.types.of(side)));
  }

  /** The library declares that a duration plus a time is a duration, and would refuse to compare the sum with a time. */
  private isMisdeclaredSum(node: Binary): boolean {
    const [left, right] = node.args;
    return node.op === '+' && (this.types.of(left) === DURATION || this.types.of(right) === TIME);
  }
}

const bracket = (text: string, isNeeded: boolean): string => (isNeeded ? `(${text})` : text);
