import type { ASTNode } from '@marcbachmann/cel-js';
import type { StoredField } from '../schema/object.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { listChildren, readKey, readMacro } from './cel-tree.js';
import {
  findReadable,
  listReadable,
  UNTYPED,
  type FindObject,
  type ReadableFields,
} from './computed-field.js';

/** What an expression may read. With `fields`, it sees `record`, `previous`, `event` and `actor`. */
export interface CelScope extends Partial<ReadableFields> {
  /** Set for a formula, which sees `record` alone. */
  readonly isFormula?: boolean;
  /** Set where it sees `parent` and `related` too. Without `findObject`, nothing is known of their fields. */
  readonly related?: { readonly findObject: FindObject | undefined };
  /** Other variables, whose values come in `CelInput.variables`. */
  readonly variables?: readonly string[];
  /** Makes its arithmetic decimal even if it reads no field that holds decimals. */
  readonly decimal?: boolean;
  /** The keys under which those other variables may hold a decimal as text, at any depth. */
  readonly decimalKeys?: readonly string[];
}

/** The fields that are read of one record, by name. */
export type FieldsRead = Map<string, StoredField>;

/** A record that an expression names, and the fields that it may have. */
interface NamedRecord {
  readonly read: FieldsRead;
  readonly object: ReadableFields | undefined;
  /** Set if it is the target of this lookup. */
  readonly lookup?: string;
}

const WRITE_VARIABLES = ['record', 'previous', 'event', 'actor', 'current_user'];
const RELATED_VARIABLES = ['parent', 'related'];
const TYPE_NAMES = 'bool bytes double google int list map null_type string type uint cel'.split(' ');

/** What an expression reads and calls, found by walking its tree. */
export class CelUses {
  readonly record: FieldsRead = new Map();
  readonly previous: FieldsRead = new Map();
  /** What is read of each lookup's target. */
  readonly related = new Map<string, FieldsRead>();
  /** The lookup that `parent` stands for, if it is read. */
  parentLookup: string | undefined;
  readonly variables = new Set<string>();
  /** The field that each `record.name` or `previous['name']` reads. */
  readonly fieldReads = new Map<ASTNode, StoredField>();
  private readonly known: readonly string[];

  constructor(
    root: ASTNode,
    private readonly scope: CelScope,
  ) {
    const { fields, isFormula, related, variables = [] } = scope;
    const own = isFormula ? ['record'] : WRITE_VARIABLES;
    this.known = [...(fields ? own : []), ...(related ? RELATED_VARIABLES : []), ...variables];
    this.visit(root, []);
  }

  private visit(node: ASTNode, bound: readonly string[]): void {
    const whole = this.findRecord(node, bound);
    if (whole) return this.noteWholeRecord(whole);
    if (node.op === 'id') return this.noteVariable(node.args, bound);
    if (this.noteFieldRead(node, bound) || this.isTestForNull(node, bound)) return;
    const macro = readMacro(node);
    if (!macro) return listChildren(node).forEach((child) => this.visit(child, bound));
    this.visit(macro.source, bound);
    for (const child of macro.body) this.visit(child, [...bound, macro.variable]);
  }

  /** A record that is passed whole may have any stored field read from it. */
  private noteWholeRecord({ read, object, lookup }: NamedRecord): void {
    // The callers of the hooks must be told which fields of another record to give.
    if (lookup !== undefined) {
      throw new Error(
        `must read a field of the record that ${lookup} points to, or compare that record with null.`,
      );
    }
    for (const [name, field] of object!.fields) read.set(name, field);
  }

  /** Notes the read of a field, and answers whether the node was one. */
  private noteFieldRead(node: ASTNode, bound: readonly string[]): boolean {
    const name = readKey(node);
    const owner = name === undefined ? undefined : this.findRecord(listChildren(node)[0]!, bound);
    if (!owner) return false;
    const field = requireField(owner.object, name!);
    this.fieldReads.set(node, field);
    owner.read.set(name!, field);
    return true;
  }

  /** `parent == null` reads none of the parent's fields. */
  private isTestForNull(node: ASTNode, bound: readonly string[]): boolean {
    if (node.op !== '==' && node.op !== '!=') return false;
    const others = node.args.filter((side) => side.op !== 'value' || side.args !== null);
    return others.length === 1 && this.findRecord(others[0]!, bound) !== undefined;
  }

  /** The record that a node stands for, if it is `record`, `previous`, `parent` or `related.name`. */
  private findRecord(node: ASTNode, bound: readonly string[]): NamedRecord | undefined {
    const { fields, computed } = this.scope;
    const isVariable = (part: ASTNode | undefined, name: string): boolean =>
      part?.op === 'id' && part.args === name && !bound.includes(name) && this.known.includes(name);
    if (!fields) return undefined;
    if (isVariable(node, 'record')) return { read: this.record, object: { fields, computed } };
    if (isVariable(node, 'previous')) return { read: this.previous, object: { fields, computed } };
    if (isVariable(node, 'parent')) return this.findTarget((this.parentLookup ??= findParentLookup(fields)));
    const lookup = readKey(node);
    return lookup !== undefined && isVariable(listChildren(node)[0], 'related')
      ? this.findTarget(lookup)
      : undefined;
  }

  private findTarget(lookup: string): NamedRecord {
    const lookups = listLookups(this.scope.fields!);
    const field = lookups.find(({ name }) => name === lookup);
    if (!field) {
      const names = lookups.map(({ name }) => name);
      throw new Error(`reads related.${lookup}, but the single lookups are: ${formatList(names)}.`);
    }
    const read = this.related.get(lookup) ?? new Map<string, StoredField>();
    this.related.set(lookup, read);
    return { read, lookup, object: this.scope.related!.findObject?.(field.definition.reference!) };
  }

  private noteVariable(name: string, bound: readonly string[]): void {
    if (bound.includes(name) || TYPE_NAMES.includes(name)) return;
    const { known, scope } = this;
    if (!known.includes(name)) {
      const isField = scope.fields?.has(name) ?? scope.computed?.names.includes(name);
      const hint = isField ? ` Did you mean record.${name}?` : didYouMean(name, known);
      throw new Error(`reads ${show(name)}, but its variables are: ${formatList(known)}.${hint}`);
    }
    if (name === 'related' && scope.related)
      throw new Error('must name a lookup after related, as in related.customer.');
    this.variables.add(name);
  }
}

function listLookups(fields: ReadonlyMap<string, StoredField>): StoredField[] {
  return [...fields.values()].filter(({ definition }) => definition.reference && !definition.multiple);
}

/** The master-detail fields, whose targets are a record's parents. */
export function listParentLookups(fields: ReadonlyMap<string, StoredField>): string[] {
  return listLookups(fields).flatMap(({ name, definition }) =>
    definition.type === 'master_detail' ? [name] : [],
  );
}

function findParentLookup(fields: ReadonlyMap<string, StoredField>): string {
  const names = listParentLookups(fields);
  if (names.length === 1) return names[0]!;
  const example = names[0] ?? listLookups(fields)[0]?.name;
  const hint = example === undefined ? '' : ` Name the lookup, as in related.${example}.`;
  throw new Error(`reads parent, which needs one master-detail field, and there are ${names.length}.${hint}`);
}

function requireField(object: ReadableFields | undefined, name: string): StoredField {
  if (!object) return { name, audit: false, ...UNTYPED };
  const field = findReadable(object, name);
  if (field) return field;
  const what = object.computed ? 'field' : 'stored field';
  throw new Error(`reads ${show(name)}, which is not a ${what}.${didYouMean(name, listReadable(object))}`);
}
