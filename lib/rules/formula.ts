import type { ASTNode } from '@marcbachmann/cel-js';
import { FIELD_KINDS, type FieldDefinition } from '../schema/field.js';
import type { StoredField } from '../schema/object.js';
import { isDate } from '../schema/row.js';
import { holdsDecimals } from './cel-decimals.js';
import { TIME } from './cel-standard.js';
import { listChildren } from './cel-tree.js';
import type { CelType } from './cel-types.js';
import { fromCel } from './cel-values.js';
import { compileCel, type CelProgram } from './cel.js';
import {
  isComputed,
  isUntyped,
  toRecordNumber,
  UNTYPED,
  type ComputedField,
  type ReadableFields,
} from './computed-field.js';

type ResultType = 'number' | 'text' | 'boolean' | 'time';

const RESULT_TYPES: Partial<Record<CelType, ResultType>> = {
  int: 'number',
  double: 'number',
  string: 'text',
  bool: 'boolean',
  [TIME]: 'time',
};

/** Compiles a formula field. Throws an Error that says what is wrong with its expression. */
export function compileFormula(name: string, given: FieldDefinition, own: ReadableFields): ComputedField {
  const { expression, returnType, scale } = given;
  const decimal = returnType === 'currency' || scale !== undefined;
  const program = compileCel(expression!, { ...own, isFormula: true, decimal });
  const field: StoredField = { name, audit: false, ...describeResult(given, program) };
  return {
    ...field,
    reads: program.reads,
    summaries: program.summaries,
    readsClock:
      findCalls(program.tree).includes('now') ||
      program.fields.some((input) => isComputed(input) && input.readsClock),
    valueIn(state) {
      try {
        return toRecordValue(program.evaluate(state), field, scale);
      } catch {
        // As in SQL, what is worked out from a missing value is missing too.
        return null;
      }
    },
  };
}

function describeResult(
  { returnType, scale }: FieldDefinition,
  program: CelProgram,
): Pick<StoredField, 'kind' | 'definition'> {
  const found = inferType(program.tree, program);
  const kind = returnType && FIELD_KINDS[returnType];
  const declared = kind === 'date' || kind === 'datetime' ? 'time' : kind;
  if (found && declared && found !== declared) {
    throw new Error(`gives a value of type ${found}, but its returnType is ${returnType}.`);
  }
  const type = found ?? declared ?? (scale === undefined ? undefined : 'number');
  if (type === undefined && program.fields.some(isUntyped)) return UNTYPED;
  if (type === 'number') return describeNumber(program, scale, returnType === 'currency');
  if (scale !== undefined) throw new Error(`gives a value of type ${type}, on which scale has no effect.`);
  if (type !== 'time') return { kind: type ?? 'json', definition: { type: type ?? 'json' } };
  const isDay = returnType ? returnType === 'date' : !mayGiveTimeOfDay(program);
  return isDay
    ? { kind: 'date', definition: { type: 'date' } }
    : { kind: 'datetime', definition: { type: 'datetime' } };
}

/** What is worked out from an exact field is exact too, and shows at least as many places. */
function describeNumber(
  { fields }: CelProgram,
  scale: number | undefined,
  isMoney: boolean,
): Pick<StoredField, 'kind' | 'definition'> {
  const exact = fields.filter((field) => field.kind === 'decimal' || isUntyped(field));
  if (exact.length === 0) {
    const type = isMoney || fields.some(holdsDecimals) ? 'currency' : 'number';
    return { kind: 'number', definition: { type, scale } };
  }
  const places = scale ?? Math.max(...exact.map(({ definition }) => definition.scale ?? 0));
  return { kind: 'decimal', definition: { type: 'number', exact: true, scale: places } };
}

/** CEL's own types say nothing of a choice between a whole number and a fraction, or between a value and null. */
function inferType(node: ASTNode, program: CelProgram): ResultType | undefined {
  const known = RESULT_TYPES[program.types.of(node)];
  if (known) return known;
  const operands = listChildren(node).map((child) => inferType(child, program));
  if (['*', '/', '%', '-_'].includes(node.op)) return 'number';
  if (node.op === '+' || node.op === '-')
    return operands.find((type) => type === 'number' || type === 'text');
  const isChoice = node.op === 'call' && ['coalesce', 'min', 'max'].includes(node.args[0]);
  if (node.op !== '?:' && !isChoice) return undefined;
  const choices = new Set(operands.slice(isChoice ? 0 : 1).filter((type) => type !== undefined));
  return choices.size === 1 ? [...choices][0] : undefined;
}

function findCalls(node: ASTNode): string[] {
  return [...(node.op === 'call' ? [node.args[0]] : []), ...listChildren(node).flatMap(findCalls)];
}

function mayGiveTimeOfDay({ tree, fields }: CelProgram): boolean {
  if (tree.op === 'call' && tree.args[0] === 'date') return false;
  return (
    fields.some(({ kind }) => kind === 'datetime') ||
    findCalls(tree).some((name) => ['now', 'datetime', 'timestamp', 'duration'].includes(name))
  );
}

function toRecordValue(result: unknown, field: StoredField, scale: number | undefined): unknown {
  switch (field.kind) {
    case 'number':
    case 'decimal':
      return toRecordNumber(result, field, scale);
    case 'text':
      return typeof result === 'string' ? result : null;
    case 'boolean':
      return typeof result === 'boolean' ? result : null;
    case 'date':
      return isDate(result) ? result.toISOString().slice(0, 10) : null;
    case 'datetime':
      return isDate(result) ? result.toISOString() : null;
    default:
      return JSON.parse(JSON.stringify(fromCel(result)));
  }
}
