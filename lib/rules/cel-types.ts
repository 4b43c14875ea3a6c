// Finds the faults that are certain from the types of an object's fields. The library sees every field as
// `dyn`, since it has no type for a value that may be null, so it is asked about one operation at a time.
import type { ASTNode } from '@marcbachmann/cel-js';
import { messageOf } from '../schema/errors.js';
import type { StoredField } from '../schema/object.js';
import { parseIso } from '../schema/time.js';
import { show } from '../schema/wording.js';
import { ORDER } from './cel-decimals.js';
import { celEnvironment } from './cel-environment.js';
import { DURATION, parseTimestamp, registeredName, TIME } from './cel-standard.js';
import { listChildren, readMacro, readTextLiteral, type Macro } from './cel-tree.js';
import { TIME_PARTS, wallTime } from './cel-zones.js';
import { compilePattern } from './patterns.js';

/** What is known of a type: how a message names it, and expressions for what a value of it may be. */
const TYPES = {
  dyn: { noun: 'any value', samples: ['dyn(1)'] },
  bool: { noun: 'true or false', samples: ['true'] },
  int: { noun: 'a whole number', samples: ['1'] },
  double: { noun: 'a number', samples: ['1.0'] },
  string: { noun: 'text', samples: ['""'] },
  key: { noun: 'a key', samples: ['""', '1.0'] },
  [TIME]: { noun: 'a time', samples: ['now()'] },
  [DURATION]: { noun: 'a duration', samples: ['duration("1s")'] },
  list: { noun: 'a list', samples: ['[dyn(1)]'] },
  'list<string>': { noun: 'a list', samples: ['[dyn(1)]'] },
  'list<key>': { noun: 'a list', samples: ['[dyn(1)]'] },
} as const;

export type CelType = keyof typeof TYPES;
type Bound = ReadonlyMap<string, CelType>;

const FIELD_TYPES: Record<StoredField['kind'], CelType> = {
  key: 'key',
  reference: 'key',
  references: 'list<key>',
  text: 'string',
  option: 'string',
  options: 'list<string>',
  time: 'string',
  number: 'double',
  decimal: 'double',
  boolean: 'bool',
  date: TIME,
  datetime: TIME,
  json: 'dyn',
};

const LITERAL_TYPES: Record<string, CelType> = {
  boolean: 'bool',
  bigint: 'int',
  number: 'double',
  string: 'string',
};
const ITEM_TYPES: Partial<Record<CelType, CelType>> = {
  dyn: 'dyn',
  list: 'dyn',
  'list<string>': 'string',
  'list<key>': 'key',
};

const NUMBER: readonly CelType[] = ['int', 'double', 'key'];
const TEXT: readonly CelType[] = ['string', 'key'];
const DAY: readonly CelType[] = [TIME, ...TEXT];

/** What each argument may be, for the functions that are registered as taking anything. */
const PARAMETERS = new Map<string, readonly (readonly CelType[])[]>([
  ['abs', [NUMBER]],
  ['round', [NUMBER, NUMBER]],
  ['floor', [NUMBER]],
  ['ceil', [NUMBER]],
  [
    'min',
    [
      [...NUMBER, TIME],
      [...NUMBER, TIME],
    ],
  ],
  [
    'max',
    [
      [...NUMBER, TIME],
      [...NUMBER, TIME],
    ],
  ],
  ['int', [[...NUMBER, ...DAY]]],
  ['len', [[...TEXT, 'list', 'list<string>', 'list<key>']]],
  ['trim', [TEXT]],
  ['upper', [TEXT]],
  ['lower', [TEXT]],
  ['daysAgo', [NUMBER]],
  ['daysFromNow', [NUMBER]],
  ['daysBetween', [DAY, DAY]],
  ['addDays', [DAY, NUMBER]],
  ['addMonths', [DAY, NUMBER]],
  ['date', [DAY]],
  ['datetime', [DAY]],
]);

const checkedSamples = new Map<string, CelType | undefined>();

/** The type of an expression of samples, or undefined if the library has no such operation. */
function checkSample(source: string): CelType | undefined {
  if (!checkedSamples.has(source)) {
    const { valid, type = '' } = celEnvironment('double').check(source);
    const known = Object.hasOwn(TYPES, type) ? (type as CelType) : 'dyn';
    checkedSamples.set(source, valid ? known : undefined);
  }
  return checkedSamples.get(source);
}

/** Each way to choose one sample for each of these types. */
function combineSamples(types: readonly CelType[]): string[][] {
  return types.reduce<string[][]>(
    (heads, type) => heads.flatMap((head) => TYPES[type].samples.map((sample) => [...head, sample])),
    [[]],
  );
}

const commonType = (types: readonly CelType[]): CelType => (new Set(types).size === 1 ? types[0]! : 'dyn');
const MOST_ARGUMENTS = 3;

export const describeType = (type: CelType): string => TYPES[type].noun;

/** The type of each part of an expression. Null is left out of account: any field may hold it. */
export class CelTypes {
  private readonly types = new Map<ASTNode, CelType>();

  /** Throws an Error if some part of the expression could never be evaluated. */
  constructor(
    root: ASTNode,
    private readonly fieldReads: ReadonlyMap<ASTNode, StoredField>,
  ) {
    this.visit(root, new Map());
  }

  of(node: ASTNode): CelType {
    return this.types.get(node) ?? 'dyn';
  }

  private visit(node: ASTNode, bound: Bound): CelType {
    const type = this.infer(node, bound);
    this.types.set(node, type);
    return type;
  }

  private infer(node: ASTNode, bound: Bound): CelType {
    const field = this.fieldReads.get(node);
    if (field) return FIELD_TYPES[field.kind];
    if (node.op === 'value') return LITERAL_TYPES[typeof node.args] ?? 'dyn';
    if (node.op === 'id') return bound.get(node.args) ?? 'dyn';
    const macro = readMacro(node);
    if (macro) return this.inferMacro(macro, bound);
    for (const child of listChildren(node)) this.visit(child, bound);
    return this.inferOperation(node);
  }

  private inferMacro({ name, variable, source, body }: Macro, bound: Bound): CelType {
    const sourceType = this.visit(source, bound);
    const variableType = name === 'bind' ? sourceType : this.requireItems(source);
    const inner = new Map(bound).set(variable, variableType);
    const types = body.map((node) => this.visit(node, inner));
    if (name === 'bind') return types[0] ?? 'dyn';
    for (const test of name === 'map' ? body.slice(0, -1) : body) this.require(test, ['bool']);
    return name === 'map' || name === 'filter' ? 'list' : 'bool';
  }

  private inferOperation(node: ASTNode): CelType {
    const children = listChildren(node);
    switch (node.op) {
      case '.':
      case '.?':
        if (this.of(node.args[0]) === 'dyn') return 'dyn';
        throw this.wrongType(node.args[0], `so it has no field ${show(node.args[1])}`);
      case '[]':
      case '[?]': {
        const itemType = this.requireItems(node.args[0]);
        if (this.of(node.args[0]) !== 'dyn') this.require(node.args[1], NUMBER);
        return itemType;
      }
      case 'list':
        return commonType(children.map((item) => this.of(item))) === 'string' ? 'list<string>' : 'list';
      case 'map':
        return 'dyn';
      case '?:':
        this.require(node.args[0], ['bool']);
        return commonType([this.of(node.args[1]), this.of(node.args[2])]);
      case '&&':
      case '||':
      case '!_':
        for (const child of children) this.require(child, ['bool']);
        return 'bool';
      case '==':
      case '!=':
        return 'bool';
      case 'in':
        this.requireItems(node.args[1]);
        return 'bool';
      case '-_':
        return this.ask('-', children, ([operand]) => `-${operand}`);
      case 'call':
        return this.inferCall(node.args[0], children);
      case 'rcall':
        return this.inferMethod(node.args[0], children);
      default:
        return this.inferBinary(node.op, children);
    }
  }

  private inferBinary(op: string, operands: readonly ASTNode[]): CelType {
    const types = operands.map((operand) => this.of(operand));
    if (op in ORDER && types.includes(TIME)) operands.forEach(requireDateText);
    const type = this.ask(op, operands, (samples) => samples.join(` ${op} `));
    // The library declares that a duration plus a time is a duration.
    return op === '+' && type === DURATION && commonType(types) !== DURATION ? 'dyn' : type;
  }

  private inferCall(name: string, args: readonly ASTNode[]): CelType {
    if (name === 'has') return 'bool';
    if (name === 'matches') requirePattern(args[1]);
    if (name === 'timestamp') tryLiteral(args[0], parseTimestamp);
    for (const [i, allowed] of (PARAMETERS.get(name) ?? []).slice(0, args.length).entries()) {
      this.require(args[i]!, allowed);
      if (allowed === DAY) requireDateText(args[i]!);
    }
    const callee = registeredName(name, args.length);
    const type = this.ask(`${name}()`, args, (samples) => `${callee}(${samples.join()})`);
    const givesAnArgument = name === 'coalesce' || name === 'min' || name === 'max';
    return givesAnArgument ? commonType(args.map((arg) => this.of(arg))) : type;
  }

  private inferMethod(name: string, operands: readonly ASTNode[]): CelType {
    if (name === 'matches') requirePattern(operands[1]);
    if (Object.hasOwn(TIME_PARTS, name)) tryLiteral(operands[1], (zone) => wallTime(new Date(0), zone));
    const callee = registeredName(name, operands.length - 1);
    return this.ask(
      `${name}()`,
      operands,
      ([receiver, ...rest]) => `(${receiver}).${callee}(${rest.join()})`,
    );
  }

  /** The type that the library gives an operation, spelt with samples in place of its operands. */
  private ask(
    operation: string,
    operands: readonly ASTNode[],
    spell: (samples: string[]) => string,
  ): CelType {
    // The library's check of the whole expression words it better when an operation does not exist at all.
    const exists = operands.length <= MOST_ARGUMENTS && checkSample(spell(operands.map(() => 'dyn(1)')));
    if (!exists) return 'dyn';
    const types = operands.map((operand) => this.of(operand));
    const results = combineSamples(types).flatMap((samples) => checkSample(spell(samples)) ?? []);
    if (results.length > 0) return commonType(results);
    const given = operands.map((operand) => `${nameOf(operand)} (${describeType(this.of(operand))})`);
    throw neverEvaluated(`${operation} does not take ${given.join(' and ')}`);
  }

  private require(node: ASTNode, allowed: readonly CelType[]): void {
    const type = this.of(node);
    if (type === 'dyn' || allowed.includes(type)) return;
    const wanted = allowed[0] === 'int' ? 'double' : allowed[0]!;
    throw this.wrongType(node, `where ${describeType(wanted)} is needed`);
  }

  private requireItems(node: ASTNode): CelType {
    const type = ITEM_TYPES[this.of(node)];
    if (!type) throw this.wrongType(node, 'where a list or a map is needed');
    return type;
  }

  private wrongType(node: ASTNode, consequence: string): Error {
    return neverEvaluated(`${nameOf(node)} is ${describeType(this.of(node))}, ${consequence}`);
  }
}

const neverEvaluated = (reason: string): Error => new Error(`can never be evaluated: ${reason}.`);

/** A part as a message names it. The library's ranges leave out brackets, so a compound part is not quoted. */
function nameOf(node: ASTNode): string {
  const text = node.input.slice(node.start, node.end);
  return node.op === 'value' || /^[\w.]+$/.test(text) ? text : 'a value';
}

function tryLiteral(node: ASTNode | undefined, read: (text: string) => unknown): void {
  const text = readTextLiteral(node);
  try {
    if (text !== undefined) read(text);
  } catch (error) {
    throw neverEvaluated(messageOf(error));
  }
}

function requireDateText(node: ASTNode): void {
  const text = readTextLiteral(node);
  if (text !== undefined && !parseIso(text)) throw neverEvaluated(`${show(text)} is not a date`);
}

function requirePattern(node: ASTNode | undefined): void {
  const pattern = readTextLiteral(node);
  try {
    if (pattern !== undefined) compilePattern(pattern);
  } catch (error) {
    throw new Error(`has a pattern that does not compile: ${messageOf(error)}.`, { cause: error });
  }
}
