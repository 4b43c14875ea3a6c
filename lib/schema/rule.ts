import type { Expression } from './expression.js';

export type WriteEvent = 'insert' | 'update' | 'delete';

interface RuleBase {
  readonly name: string;
  readonly label?: string;
  readonly description?: string;
  readonly tags?: readonly string[];
  /** Replaces the default message, which names the facts. */
  readonly message?: string;
  /** `error`, the default, blocks the write. The others only warn. */
  readonly severity?: 'error' | 'warning' | 'info';
  /** The default is insert and update. */
  readonly events?: readonly WriteEvent[];
  /** Rules run in ascending order. The default is 100. */
  readonly priority?: number;
  readonly active?: boolean;
}

/** A state as a definition or a caller gives it. A whole number is the same state as its text. */
export type State = string | number;

export interface StateMachineRule<S extends State = string> extends RuleBase {
  readonly type: 'state_machine';
  readonly field: string;
  readonly transitions: Readonly<Record<string, readonly S[]>>;
  readonly initialStates?: readonly S[];
  /** Also refuses clearing the field, and any move out of a state that `transitions` has no key for. */
  readonly strict?: boolean;
}

export interface ScriptRule extends RuleBase {
  readonly type: 'script';
  /** The write is refused when this is true. */
  readonly condition: Expression;
}

export interface CrossFieldRule extends RuleBase {
  readonly type: 'cross_field';
  /** The write is refused when this is true. */
  readonly condition: Expression;
  readonly fields: readonly string[];
}

export interface FormatRule extends RuleBase {
  readonly type: 'format';
  readonly field: string;
  readonly regex?: string;
  readonly format?: 'email' | 'url' | 'phone' | 'json';
}

export interface JsonSchemaRule extends RuleBase {
  readonly type: 'json_schema';
  readonly field: string;
  readonly schema: object;
}

export interface ConditionalRule extends RuleBase {
  readonly type: 'conditional';
  readonly when: Expression;
  readonly then: Branch;
  readonly otherwise?: Branch;
}

export type Rule =
  StateMachineRule<State> | ScriptRule | CrossFieldRule | FormatRule | JsonSchemaRule | ConditionalRule;

type Unnamed<R> = R extends Rule ? Omit<R, 'name'> & { readonly name?: string } : never;

/** A rule inside a `conditional`, where the name may be left out. */
export type Branch = Unnamed<Rule>;

/** A rule as an author may hold it: in a constant of its own, its strings have widened. */
export interface LooseRule {
  readonly type: Rule['type'] | (string & {});
  readonly name: string;
}
