import { defineEffect, type EffectDefinition } from './effects/definition.js';
import { nameOf, type ChangeTrigger } from './runs/definition.js';
import { messageOf, SchemaError, WritegateError, type SchemaProblem } from '../schema/errors.js';
import { defineLifecycle, type LifecycleDefinition } from './lifecycle/definition.js';
import type { CheckedObject, ObjectDefinition } from '../schema/object.js';
import { didYouMean, show } from '../schema/wording.js';
import { defineWorkflow, type InstructionClass, type WorkflowDefinition } from './workflow/definition.js';
import { compileCel, type CelProgram } from '../rules/cel.js';
import { compile, type CompiledObject } from '../rules/compile.js';
import { compileJsonSchema, type Mismatch } from '../rules/json-schema.js';
import { withLifecycle } from './lifecycle/governed-object.js';
import { Instructions } from './workflow/graph.js';

/** Everything that an application declares. */
export interface Definitions {
  readonly objects: readonly ObjectDefinition[];
  readonly lifecycles?: readonly LifecycleDefinition[];
  /** Those that a lifecycle holds need not be listed. */
  readonly effects?: readonly EffectDefinition[];
  readonly workflows?: readonly WorkflowDefinition[];
  readonly instructions?: readonly InstructionClass[];
}

export interface CompiledChangeTrigger {
  readonly object: string;
  readonly events: readonly string[];
  readonly when: CelProgram | undefined;
}

export interface CompiledWorkflow {
  readonly definition: WorkflowDefinition;
  readonly trigger: CompiledChangeTrigger | undefined;
  readonly checkInput: ((value: unknown) => Mismatch[]) | undefined;
}

/** The effects that a lifecycle names, each with the states in which it is queued. */
export function effectsIn({
  onEnter = {},
  transitions,
}: LifecycleDefinition): { effect: string | EffectDefinition; states: string[]; path: string }[] {
  return [
    ...Object.entries(onEnter).flatMap(([state, effects = []]) =>
      effects.map((effect) => ({ effect, states: [state], path: `onEnter.${state}` })),
    ),
    ...Object.entries(transitions).flatMap(([name, { effects = [], to }]) =>
      effects.map((effect) => ({ effect, states: [to].flat(), path: `transitions.${name}.effects` })),
    ),
  ];
}

/** An application's definitions, checked against each other. The engine and lint both start from this. */
export class Project {
  /** With what their lifecycles add. */
  readonly objects = new Map<string, CompiledObject>();
  readonly lifecycles = new Map<string, LifecycleDefinition>();
  readonly effects = new Map<
    string,
    { definition: EffectDefinition; trigger: CompiledChangeTrigger | undefined }
  >();
  readonly workflows = new Map<string, CompiledWorkflow>();
  readonly instructions = new Instructions();

  /** A definition that does not load goes to `onFault`, and is left out. By default it is thrown. */
  constructor(
    definitions: Definitions,
    private readonly onFault?: (error: SchemaError, definition: unknown) => void,
  ) {
    const { objects, lifecycles = [], effects = [], workflows = [], instructions = [] } = definitions;
    for (const [name, list] of Object.entries({ objects, lifecycles, effects, workflows, instructions })) {
      if (!Array.isArray(list))
        throw new WritegateError('INVALID_CONFIG', `${name} must be a list, not ${show(list)}.`);
    }
    this.each(objects, (object) => this.addObject(compile(object).object));
    this.each(lifecycles, (lifecycle) => this.addLifecycle(defineLifecycle(lifecycle)));
    this.each(objects, (object) => this.requireLifecycles(object));
    const held = [...this.lifecycles.values()]
      .flatMap(effectsIn)
      .flatMap(({ effect }) => (typeof effect === 'string' ? [] : [effect]));
    this.each([...new Set([...effects, ...held])], (effect) => this.addEffect(defineEffect(effect)));
    this.each([...this.lifecycles.values()], (lifecycle) =>
      fail(`the lifecycle ${lifecycle.name}`, this.effectProblems(lifecycle)),
    );
    this.each(instructions, (instruction) => this.instructions.register(instruction));
    this.each(workflows, (workflow) => this.addWorkflow(defineWorkflow(workflow)));
  }

  /** The lifecycle of an object that has this transition. */
  lifecycleWith(object: string, transition: string): LifecycleDefinition | undefined {
    return [...this.lifecycles.values()].find(
      (each) => nameOf(each.object) === object && Object.hasOwn(each.transitions, transition),
    );
  }

  private each<T>(list: readonly T[], add: (definition: T) => void): void {
    for (const definition of list) {
      try {
        add(definition);
      } catch (error) {
        if (!this.onFault || !(error instanceof SchemaError)) throw error;
        this.onFault(error, definition);
      }
    }
  }

  private addObject(object: CheckedObject): void {
    const tableOf = ({ name, table = name }: CheckedObject): string => table.toLowerCase();
    const twin = [...this.objects.values()].find(
      (compiled) => compiled.object.name === object.name || tableOf(compiled.object) === tableOf(object),
    );
    fail(
      object.name,
      twin
        ? [{ path: 'name', message: `Another object, ${twin.object.name}, has the same name or table.` }]
        : [],
    );
    this.objects.set(object.name, compile(object));
  }

  private addLifecycle(lifecycle: LifecycleDefinition): void {
    const subject = `the lifecycle ${lifecycle.name}`;
    fail(subject, taken(this.lifecycles, lifecycle.name));
    if (typeof lifecycle.object !== 'string' && !this.objects.has(lifecycle.object.name))
      this.addObject(compile(lifecycle.object).object);
    const { object } = this.object(subject, 'object', lifecycle.object);
    this.objects.set(object.name, compile(withLifecycle(object, lifecycle)));
    this.lifecycles.set(lifecycle.name, lifecycle);
  }

  /** An object from `withLifecycle` could never move, and would queue no effects, without its lifecycle. */
  private requireLifecycles(object: ObjectDefinition): void {
    const registered = this.objects.get(object?.name);
    for (const { name, definition } of registered?.fields.values() ?? []) {
      if (definition.lifecycle === undefined || this.lifecycles.has(definition.lifecycle)) continue;
      const message = `${show(definition.lifecycle)} is not a registered lifecycle.`;
      fail(object.name, [{ path: `fields.${name}.lifecycle`, message }]);
    }
  }

  private addEffect(definition: EffectDefinition): void {
    const subject = `the effect ${definition.name}`;
    fail(subject, taken(this.effects, definition.name));
    const trigger = definition.on && this.trigger(subject, definition.on);
    for (const path of ['onSuccess', 'onFailure'] as const) {
      const transition = definition[path];
      if (!trigger || transition === undefined || this.lifecycleWith(trigger.object, transition)) continue;
      fail(subject, [
        { path, message: `${show(transition)} is not a transition of a lifecycle of ${trigger.object}.` },
      ]);
    }
    this.effects.set(definition.name, { definition, trigger });
  }

  private effectProblems(lifecycle: LifecycleDefinition): SchemaProblem[] {
    const { transitions } = lifecycle;
    return effectsIn(lifecycle).flatMap(({ effect, states, path }) => {
      const name = nameOf(effect);
      const definition = this.effects.get(name)?.definition;
      if (!definition)
        return [
          {
            path,
            message: `${show(name)} is not a registered effect.${didYouMean(name, this.effects.keys())}`,
          },
        ];
      return [definition.onSuccess ?? [], definition.onFailure ?? []].flat().flatMap((next) => {
        if (!Object.hasOwn(transitions, next))
          return [
            {
              path,
              message: `${name} continues with ${show(next)}, which is not a transition.${didYouMean(next, Object.keys(transitions))}`,
            },
          ];
        const stuck = states.find((state) => ![transitions[next]!.from].flat().includes(state));
        return stuck === undefined
          ? []
          : [{ path, message: `${name} continues with ${next}, which does not start from ${show(stuck)}.` }];
      });
    });
  }

  private addWorkflow(definition: WorkflowDefinition): void {
    const subject = `the workflow ${definition.key}`;
    fail(subject, [...taken(this.workflows, definition.key), ...this.instructions.problemsIn(definition)]);
    const checkInput = compiling(
      subject,
      'inputSchema',
      () => definition.inputSchema && compileJsonSchema(definition.inputSchema),
    );
    this.workflows.set(definition.key, {
      definition,
      checkInput,
      trigger: definition.on && this.trigger(subject, definition.on),
    });
  }

  private trigger(
    subject: string,
    { object, events = ['insert', 'update', 'delete'], when }: ChangeTrigger,
  ): CompiledChangeTrigger {
    const { fields } = this.object(subject, 'on.object', object);
    return {
      object: nameOf(object),
      events,
      when: compiling(subject, 'on.when', () =>
        when === undefined ? when : compileCel(when, { fields }, 'bool'),
      ),
    };
  }

  private object(subject: string, path: string, mention: string | ObjectDefinition): CompiledObject {
    const name = nameOf(mention);
    const compiled = this.objects.get(name);
    if (compiled) return compiled;
    throw new SchemaError(subject, [
      { path, message: `${show(name)} is not a registered object.${didYouMean(name, this.objects.keys())}` },
    ]);
  }
}

const taken = (known: ReadonlyMap<string, unknown>, name: string): SchemaProblem[] =>
  known.has(name) ? [{ path: '', message: 'Another has the same name.' }] : [];

function fail(subject: string, problems: SchemaProblem[]): void {
  if (problems.length > 0) throw new SchemaError(subject, problems);
}

function compiling<T>(subject: string, path: string, build: () => T): T {
  try {
    return build();
  } catch (error) {
    throw new SchemaError(subject, [{ path, message: messageOf(error) }]);
  }
}
