import type { ASTNode } from '@marcbachmann/cel-js';
import type { StoredField } from '../schema/object.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { listChildren, readKey, readMacro } from './cel-tree.js';

/** What an expression may read. */
export interface CelScope {
  /** With these, it sees `record`, `previous`, `event` and `actor`. */
  readonly fields?: ReadonlyMap<string, StoredField>;
  /** Other variables, whose values come in `CelInput.variables`. */
  readonly variables?: readonly string[];
  /** Makes its arithmetic decimal even if it reads no field that holds decimals. */
  readonly decimal?: boolean;
  /** The keys under which those other variables may hold a decimal as text, at any depth. */
  readonly decimalKeys?: readonly string[];
}

const WRITE_VARIABLES = ['record', 'previous', 'event', 'actor', 'current_user'];
const TYPE_NAMES = 'bool bytes double google int list map null_type string type uint cel'.split(' ');

/** What an expression reads and calls, found by walking its tree. */
export class CelUses {
  readonly record = new Set<string>();
  readonly previous = new Set<string>();
  readonly variables = new Set<string>();
  /** The field that each `record.name` or `previous['name']` reads. */
  readonly fieldReads = new Map<ASTNode, StoredField>();

  constructor(
    root: ASTNode,
    private readonly scope: CelScope,
  ) {
    this.visit(root, []);
  }

  private visit(node: ASTNode, bound: readonly string[]): void {
    if (node.op === 'id') return this.noteVariable(node.args, bound);
    if (this.noteFieldRead(node, bound)) return;
    const macro = readMacro(node);
    if (!macro) return listChildren(node).forEach((child) => this.visit(child, bound));
    this.visit(macro.source, bound);
    for (const child of macro.body) this.visit(child, [...bound, macro.variable]);
  }

  /** Notes the read of a field, and answers whether the node was one. */
  private noteFieldRead(node: ASTNode, bound: readonly string[]): boolean {
    const name = readKey(node);
    const [owner] = listChildren(node);
    const fields = owner?.op === 'id' ? this.fieldsReadFrom(owner.args, bound) : undefined;
    if (!fields || name === undefined) return false;
    this.fieldReads.set(node, this.requireField(name));
    fields.add(name);
    return true;
  }

  private fieldsReadFrom(name: string, bound: readonly string[]): Set<string> | undefined {
    if (!this.scope.fields || bound.includes(name)) return undefined;
    return name === 'record' || name === 'previous' ? this[name] : undefined;
  }

  private requireField(name: string): StoredField {
    const fields = this.scope.fields!;
    const field = fields.get(name);
    if (field) return field;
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
}
