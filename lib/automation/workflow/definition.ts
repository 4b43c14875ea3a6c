import { Type } from '@sinclair/typebox';
import type { SchemaProblem } from '../../schema/errors.js';
import type { Row } from '../../schema/row.js';
import { Callback, keysShape, shapeProblems } from '../../schema/shape.js';
import { show } from '../../schema/wording.js';
import type { ChangeTrigger, Ordering, RunContext } from '../runs/definition.js';
import { assertNoProblems, assertShape, Title, triggerShape } from '../runs/shapes.js';

/** One step of a workflow. */
export interface WorkflowNode<C = unknown> {
  readonly type: string;
  /** Unique in its workflow. The node's result is stored under it. */
  readonly key: string;
  readonly title?: string;
  readonly config: C;
  /** The nodes of each branch. After a branch, the workflow goes on with the next node. */
  readonly branches?: Readonly<Record<string, readonly WorkflowNode[]>>;
}

export interface WorkflowDefinition extends Ordering {
  readonly key: string;
  readonly title?: string;
  /** A JSON Schema. */
  readonly inputSchema?: object;
  /** Default values, which can be changed while it runs. */
  readonly parameters?: Readonly<Row>;
  readonly on?: ChangeTrigger & {
    /** Gives the run's input. The default is `{ object, event, id }`. */
    input?(record: Row, previous: Row | null): unknown;
  };
  readonly nodes: readonly WorkflowNode[];
}

export interface NodeContext extends RunContext {
  readonly input: Row;
  readonly parameters: Row;
  /** The results of the nodes that have run, by key. */
  readonly results: Row;
  /** The present, by the engine's clock. */
  readonly now: Date;
}

export interface NodeOutcome {
  readonly result?: unknown;
  /** The branch to take. */
  readonly branch?: string;
  /** Ends the run. */
  readonly terminate?: 'success' | 'failure';
}

/** The static side of an instruction. */
export interface InstructionClass {
  readonly type: string;
  readonly branches: readonly string[] | null;
  /** A JSON Schema for its result. */
  readonly result?: object;
  validateConfig(config: unknown): readonly SchemaProblem[];
  new (context: never): { run(): PromiseLike<NodeOutcome> };
}

/** A type of node. Extend it, set `type`, and write `run`. */
export abstract class Instruction<C = Row> {
  static readonly type: string;
  static readonly branches: readonly string[] | null = null;

  static create<C>(
    this: { readonly type: string; readonly prototype: { readonly config: C } },
    node: Omit<WorkflowNode<NoInfer<C>>, 'type'>,
  ): WorkflowNode<C> {
    return { ...node, type: this.type };
  }

  /** What is wrong with a node's config. It is called at load and by lint. */
  static validateConfig(config: unknown): readonly SchemaProblem[] {
    return shapeProblems(Type.Object({}), config);
  }

  readonly config: C;
  readonly signal: AbortSignal;
  readonly services: NodeContext['services'];

  constructor(readonly context: NodeContext & { readonly config: C }) {
    this.config = context.config;
    this.signal = context.signal;
    this.services = context.services;
  }

  abstract run(): Promise<NodeOutcome>;
}

const Nodes = Type.Array(Type.Unknown());
const NodeShape = keysShape(
  { type: Title, key: Title },
  { title: Type.String(), config: Type.Unknown(), branches: Type.Record(Type.String(), Nodes) },
);
const WorkflowShape = keysShape(
  { key: Title, nodes: Nodes },
  {
    title: Type.String(),
    inputSchema: Type.Object({}),
    parameters: Type.Object({}),
    on: triggerShape({ input: Callback }),
    ordered: Type.Boolean(),
  },
);

/** Every node with its path, those of branches included. It descends only into nodes that are sound. */
export function* eachNode(
  nodes: readonly WorkflowNode[],
  isSound: (node: WorkflowNode, path: string) => boolean = () => true,
  at = 'nodes',
): Generator<[node: WorkflowNode, path: string]> {
  for (const [i, node] of nodes.entries()) {
    const path = `${at}[${i}]`;
    if (!isSound(node, path)) continue;
    yield [node, path];
    for (const [name, branch] of Object.entries(node.branches ?? {})) {
      yield* eachNode(branch, isSound, `${path}.branches.${name}`);
    }
  }
}

/** Steps that run in order after a trigger, each stored as it finishes. */
export function defineWorkflow(definition: WorkflowDefinition): WorkflowDefinition {
  assertShape('workflow', WorkflowShape, definition);
  const problems: SchemaProblem[] = [];
  const keys = new Set<string>();
  const isSound = (node: WorkflowNode, path: string): boolean => {
    const faults = shapeProblems(NodeShape, node, path);
    if (faults.length === 0 && keys.has(node.key)) {
      faults.push({ path: `${path}.key`, message: `${show(node.key)} is the key of another node.` });
    }
    problems.push(...faults);
    return faults.length === 0;
  };
  for (const [node] of eachNode(definition.nodes, isSound)) keys.add(node.key);
  assertNoProblems(`the workflow ${definition.key}`, problems);
  return definition;
}
