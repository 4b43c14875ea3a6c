import { compileCel } from '../rules/cel.js';
import { compile, type CompiledObject } from '../rules/compile.js';
import { compileJsonSchema } from '../rules/json-schema.js';
import { ObjectLinker } from '../rules/link-objects.js';
import { messageOf, SchemaError, WritegateError } from '../schema/errors.js';
import type { CheckedObject, ObjectDefinition } from '../schema/object.js';
import { didYouMean, show } from '../schema/wording.js';
import { defineEffect, type EffectDefinition } from './effects/definition.js';
import type { CompiledEffect } from './effects/effects.js';
import { defineLifecycle } from './lifecycle/define.js';
import { type LifecycleDefinition } from './lifecycle/definition.js';
import { findRetired, withLifecycle } from './lifecycle/governed-object.js';
import { findEffectProblems, listQueuedEffects } from './lifecycle/queued-effects.js';
import type { CompiledChangeTrigger } from './runs/change-triggers.js';
import { nameOf, type ChangeTrigger } from './runs/definition.js';
import { assertNoProblems } from './runs/shapes.js';
import { defineWorkflow, type InstructionClass, type WorkflowDefinition } from './workflow/definition.js';
import { InstructionRegistry } from './workflow/registry.js';
import { hashRevision, type CompiledWorkflow } from './workflow/workflow.js';

/** Everything that an application declares. */
export interface Definitions {
  readonly objects: readonly ObjectDefinition[];
  readonly lifecycles?: readonly LifecycleDefinition[];
  /** Those that a lifecycle holds need not be listed. */
  readonly effects?: readonly EffectDefinition[];
  readonly workflows?: readonly WorkflowDefinition[];
  readonly instructions?: readonly InstructionClass[];
}

/** An application's definitions, checked against each other. The engine and lint both start from this. */
export class Project {
  /** With what their lifecycles add. */
  readonly objects = new Map<string, CompiledObject>();
  readonly lifecycles = new Map<string, LifecycleDefinition>();
  readonly effects = new Map<string, CompiledEffect>();
  readonly workflows = new Map<string, CompiledWorkflow>();
  readonly instructions = new InstructionRegistry();
  /** The names of the objects that have a fault in what they read of others. Only `onFault` leaves any. */
  readonly unlinked = new Set<string>();

  /** A definition that does not load goes to `onFault`, and is left out. By default it is thrown. */
  constructor(
    definitions: Definitions,
    private readonly onFault?: (error: SchemaError, definition: unknown) => void,
  ) {
    const { objects, lifecycles = [], effects = [], workflows = [], instructions = [] } = definitions;
    assertLists({ objects, lifecycles, effects, workflows, instructions });
    this.loadEach(objects, (object) => this.addObject(compile(object).object));
    const declared = new Map(this.objects);
    this.loadEach(lifecycles, (lifecycle) => this.addLifecycle(defineLifecycle(lifecycle)));
    this.loadEach(objects, (object) => this.requireLifecycles(object));
    this.linkObjects(objects, declared);
    const allEffects = new Set([...effects, ...this.listHeldEffects()]);
    this.loadEach(allEffects, (effect) => this.addEffect(defineEffect(effect)));
    this.loadEach(this.lifecycles.values(), (lifecycle) => this.requireEffects(lifecycle));
    this.loadEach(instructions, (instruction) => this.instructions.register(instruction));
    this.loadEach(workflows, (workflow) => this.addWorkflow(defineWorkflow(workflow)));
  }

  private loadEach<T>(definitions: Iterable<T>, load: (definition: T) => void): void {
    for (const definition of definitions) {
      try {
        load(definition);
      } catch (error) {
        if (!this.onFault || !(error instanceof SchemaError)) throw error;
        this.onFault(error, definition);
      }
    }
  }

  private addObject(object: CheckedObject): void {
    const tableName = ({ name, table = name }: CheckedObject): string => table.toLowerCase();
    for (const { object: other } of this.objects.values()) {
      if (other.name !== object.name && tableName(other) !== tableName(object)) continue;
      throw fault(object.name, 'name', `Another object, ${other.name}, has the same name or table.`);
    }
    this.objects.set(object.name, compile(object));
  }

  private addLifecycle(lifecycle: LifecycleDefinition): void {
    const subject = `the lifecycle ${lifecycle.name}`;
    if (this.lifecycles.has(lifecycle.name)) throw fault(subject, '', NAME_TAKEN);
    if (typeof lifecycle.object !== 'string' && !this.objects.has(lifecycle.object.name)) {
      this.addObject(compile(lifecycle.object).object);
    }
    const { object } = this.findObject(subject, 'object', lifecycle.object);
    this.objects.set(object.name, compile(withLifecycle(object, lifecycle)));
    this.lifecycles.set(lifecycle.name, lifecycle);
  }

  /** An object from `withLifecycle` could never move, and would queue no effects, without its lifecycle. */
  private requireLifecycles(object: ObjectDefinition): void {
    const registered = this.objects.get(object?.name);
    for (const { name, definition } of registered?.fields.values() ?? []) {
      if (definition.lifecycle === undefined || this.lifecycles.has(definition.lifecycle)) continue;
      const message = `${show(definition.lifecycle)} is not a registered lifecycle.`;
      throw fault(object.name, `fields.${name}.lifecycle`, message);
    }
  }

  /** A fault is reported against the definition that the application gave, if it gave one. */
  private linkObjects(
    given: readonly ObjectDefinition[],
    declared: ReadonlyMap<string, CompiledObject>,
  ): void {
    const linker = new ObjectLinker(this.objects.values());
    const definitions = [...this.objects].map(
      ([name, { object }]) => given.find((each) => each?.name === name) ?? object,
    );
    for (const name of this.objects.keys()) this.unlinked.add(name);
    this.loadEach(definitions, ({ name }) => {
      const registered = this.objects.get(name)!;
      // A lifecycle may have put a rule before the author's, and a fault's path must lead into what the author wrote.
      const original = declared.get(name) ?? registered;
      if (original !== registered) linker.link(original);
      this.objects.set(name, linker.link(registered));
      this.unlinked.delete(name);
    });
  }

  /** The effects that lifecycles hold, and do not just name. */
  private listHeldEffects(): EffectDefinition[] {
    const queued = [...this.lifecycles.values()].flatMap(listQueuedEffects);
    return queued.map(({ effect }) => effect).filter((effect) => typeof effect !== 'string');
  }

  private addEffect(definition: EffectDefinition): void {
    const subject = `the effect ${definition.name}`;
    if (this.effects.has(definition.name)) throw fault(subject, '', NAME_TAKEN);
    const trigger = definition.on && this.compileTrigger(subject, definition.on);
    for (const path of ['onSuccess', 'onFailure'] as const) {
      const transition = definition[path];
      if (!trigger || transition === undefined || this.hasTransition(trigger.object, transition)) continue;
      throw fault(
        subject,
        path,
        `${show(transition)} is not a transition of a lifecycle of ${trigger.object}.`,
      );
    }
    this.effects.set(definition.name, { definition, trigger });
  }

  private hasTransition(object: string, transition: string): boolean {
    return [...this.lifecycles.values()].some(
      (lifecycle) => nameOf(lifecycle.object) === object && Object.hasOwn(lifecycle.transitions, transition),
    );
  }

  private requireEffects(lifecycle: LifecycleDefinition): void {
    const retired = findRetired(this.objects.get(nameOf(lifecycle.object))!.object, lifecycle);
    assertNoProblems(`the lifecycle ${lifecycle.name}`, findEffectProblems(lifecycle, this.effects, retired));
  }

  private addWorkflow(definition: WorkflowDefinition): void {
    const { key, inputSchema, on } = definition;
    const subject = `the workflow ${key}`;
    const problems = this.instructions.problemsIn(definition);
    if (this.workflows.has(key)) problems.unshift({ path: '', message: NAME_TAKEN });
    assertNoProblems(subject, problems);
    this.workflows.set(key, {
      definition,
      revision: compileAt(subject, 'nodes', () => hashRevision(definition)),
      findMismatches: inputSchema && compileAt(subject, 'inputSchema', () => compileJsonSchema(inputSchema)),
      trigger: on && this.compileTrigger(subject, on),
    });
  }

  private compileTrigger(subject: string, trigger: ChangeTrigger): CompiledChangeTrigger {
    const { events = ['insert', 'update', 'delete'], when } = trigger;
    const { object, readable } = this.findObject(subject, 'on.object', trigger.object);
    const program =
      when === undefined
        ? undefined
        : compileAt(subject, 'on.when', () => compileCel(when, readable, 'bool'));
    return { object: object.name, events, when: program };
  }

  private findObject(subject: string, path: string, mention: string | ObjectDefinition): CompiledObject {
    const name = nameOf(mention);
    const compiled = this.objects.get(name);
    if (compiled) return compiled;
    throw fault(
      subject,
      path,
      `${show(name)} is not a registered object.${didYouMean(name, this.objects.keys())}`,
    );
  }
}

const NAME_TAKEN = 'Another has the same name.';

function fault(subject: string, path: string, message: string): SchemaError {
  return new SchemaError(subject, [{ path, message }]);
}

function assertLists(lists: Record<string, unknown>): void {
  for (const [name, list] of Object.entries(lists)) {
    if (Array.isArray(list)) continue;
    throw new WritegateError('INVALID_CONFIG', `${name} must be a list, not ${show(list)}.`);
  }
}

/** Compiles one part of a definition, and names that part if it does not compile. */
function compileAt<T>(subject: string, path: string, build: () => T): T {
  try {
    return build();
  } catch (error) {
    throw fault(subject, path, messageOf(error));
  }
}
