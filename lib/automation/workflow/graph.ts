import { LIMIT_SHAPES } from '../runs/shapes.js';
import { messageOf, SchemaError, type SchemaProblem } from '../../schema/errors.js';
import { isRow, type Row } from '../../schema/row.js';
import { keysShape, pathTo, shapeProblems } from '../../schema/shape.js';
import { didYouMean, formatList, show } from '../../schema/wording.js';
import { eachNode, type InstructionClass, type WorkflowDefinition, type WorkflowNode } from './definition.js';
import { ConditionInstruction, RunInstruction, TerminateInstruction } from './instructions.js';
import { compileJsonSchema, type Mismatch } from '../../rules/json-schema.js';

export interface KnownInstruction {
  readonly class: InstructionClass;
  readonly checkResult: ((value: unknown) => Mismatch[]) | undefined;
}

/** The types of node that are known: the three built-in ones, and the user's. */
export class Instructions {
  readonly known = new Map<string, KnownInstruction>();

  constructor(custom: readonly InstructionClass[] = []) {
    for (const instruction of [RunInstruction, ConditionInstruction, TerminateInstruction, ...custom])
      this.register(instruction);
  }

  register(instruction: InstructionClass): void {
    const refuse = (path: string, message: string): never => {
      throw new SchemaError(`the instruction ${instruction?.type ?? show(instruction)}`, [{ path, message }]);
    };
    if (typeof instruction !== 'function' || typeof instruction.type !== 'string')
      refuse('type', 'must be a static text on a class.');
    if (this.known.has(instruction.type)) refuse('type', 'is the type of another instruction.');
    if (typeof instruction.validateConfig !== 'function')
      refuse('validateConfig', 'must be a static function.');
    if (instruction.branches !== null && !Array.isArray(instruction.branches))
      refuse('branches', 'must be null or a list of names.');
    try {
      this.known.set(instruction.type, {
        class: instruction,
        checkResult: instruction.result && compileJsonSchema(instruction.result),
      });
    } catch (error) {
      refuse('result', `does not compile: ${messageOf(error)}.`);
    }
  }

  /** The nodes whose type is not known. */
  unknownIn({ nodes }: WorkflowDefinition): SchemaProblem[] {
    return [...eachNode(nodes)].flatMap(([{ type }, path]) =>
      this.known.has(type)
        ? []
        : [
            {
              path: `${path}.type`,
              message: `${show(type)} is not a registered instruction.${didYouMean(type, this.known.keys())}`,
            },
          ],
    );
  }

  /** What is wrong with the nodes whose type is known. */
  problemsIn({ nodes }: WorkflowDefinition): SchemaProblem[] {
    return [...eachNode(nodes)].flatMap(([node, path]) =>
      this.nodeProblems(node).map((problem) => ({ ...problem, path: `${path}.${problem.path}` })),
    );
  }

  private nodeProblems({ type, config = {}, branches = {} }: WorkflowNode): SchemaProblem[] {
    const instruction = this.known.get(type)?.class;
    if (!instruction) return [];
    const allowed = instruction.branches ?? [];
    const stray = Object.keys(branches).filter((name) => !allowed.includes(name));
    let found: unknown;
    try {
      found = instruction.validateConfig(config);
    } catch (error) {
      found = [{ path: '', message: `could not be checked: ${messageOf(error)}` }];
    }
    const own = Array.isArray(found)
      ? (found as SchemaProblem[])
      : [{ path: '', message: 'validateConfig must give a list, at once.' }];
    const { retry, timeoutMs } = isRow(config) && own.length === 0 ? config : ({} as Row);
    return [
      ...[...own, ...shapeProblems(keysShape({}, LIMIT_SHAPES), { retry, timeoutMs })].map(
        ({ path, message }) => ({ path: path ? pathTo('config', path) : 'config', message }),
      ),
      ...stray.map((name) => ({
        path: `branches.${name}`,
        message: `is not a branch of ${type}, which has: ${formatList(allowed)}.`,
      })),
    ];
  }
}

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
  const flatten = (list: readonly WorkflowNode[], after: string | null): GraphNode[] =>
    list.flatMap(({ key, type, title, config = {}, branches }, i) => {
      const next = list[i + 1]?.key ?? after;
      const arms = Object.entries(branches ?? {});
      const node: GraphNode = {
        key,
        type,
        ...(title && { title }),
        config: JSON.parse(JSON.stringify(config)),
        next,
      };
      if (branches)
        node.branches = Object.fromEntries(arms.map(([name, arm]) => [name, arm[0]?.key ?? next]));
      return [node, ...arms.flatMap(([, arm]) => flatten(arm, next))];
    });
  return { key, start: nodes[0]?.key ?? null, nodes: flatten(nodes, null) };
}
