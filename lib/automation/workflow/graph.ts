import type { WorkflowDefinition, WorkflowNode } from './definition.js';

/** One node of a workflow's graph, with the keys of the nodes that can follow it. Null is the end. */
export interface GraphNode {
  key: string;
  type: string;
  title?: string;
  /** Its config as data, without functions. */
  config: unknown;
  next: string | null;
  branches?: Record<string, string | null>;
}

export interface WorkflowGraph {
  key: string;
  start: string | null;
  nodes: GraphNode[];
}

export function buildGraph({ key, nodes }: WorkflowDefinition): WorkflowGraph {
  return { key, start: nodes[0]?.key ?? null, nodes: flatten(nodes, null) };
}

/** `after` is the node that follows the last of these. */
function flatten(nodes: readonly WorkflowNode[], after: string | null): GraphNode[] {
  const flat: GraphNode[] = [];
  for (const [i, { key, type, title, config = {}, branches }] of nodes.entries()) {
    const next = nodes[i + 1]?.key ?? after;
    const data: unknown = JSON.parse(JSON.stringify(config));
    const node: GraphNode = { key, type, ...(title && { title }), config: data, next };
    flat.push(node);
    if (!branches) continue;
    const arms = Object.entries(branches);
    node.branches = Object.fromEntries(arms.map(([name, arm]) => [name, arm[0]?.key ?? next]));
    for (const [, arm] of arms) flat.push(...flatten(arm, next));
  }
  return flat;
}
