// What the walkers of an expression's tree share.
import type { ASTNode } from '@marcbachmann/cel-js';

const BINDING_MACROS = new Set(['all', 'exists', 'exists_one', 'map', 'filter', 'bind']);

const isNode = (value: unknown): value is ASTNode =>
  typeof value === 'object' && value !== null && 'op' in value;

export const listChildren = (node: ASTNode): ASTNode[] => ([node.args] as unknown[]).flat(3).filter(isNode);

/** A call such as `list.all(x, x > 0)` or `cel.bind(x, 1, x + x)`. */
export interface Macro {
  readonly name: string;
  readonly variable: string;
  /** What gives the variable its values. The variable is not yet bound there. */
  readonly source: ASTNode;
  readonly body: readonly ASTNode[];
}

export function readMacro(node: ASTNode): Macro | undefined {
  if (node.op !== 'rcall') return undefined;
  const [name, receiver, [first, ...rest]] = node.args;
  if (!BINDING_MACROS.has(name) || first?.op !== 'id' || rest.length === 0) return undefined;
  if (name === 'bind') return { name, variable: first.args, source: rest[0]!, body: rest.slice(1) };
  return { name, variable: first.args, source: receiver, body: rest };
}

export function readTextLiteral(node: ASTNode | undefined): string | undefined {
  return node?.op === 'value' && typeof node.args === 'string' ? node.args : undefined;
}

/** The name in `owner.name` or `owner['name']`. */
export function readKey(node: ASTNode): string | undefined {
  if (node.op === '.') return node.args[1];
  return node.op === '[]' ? readTextLiteral(node.args[1]) : undefined;
}
