import { SchemaError, type SchemaProblem } from '../schema/errors.js';
import type { ObjectDefinition } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { didYouMean, show } from '../schema/wording.js';
import { compile, CompiledObject } from './compile.js';
import type { FindObject } from './computed-field.js';
import { ComputedFields } from './computed-fields.js';
import { compileConditions } from './load-object.js';

/** Compiles objects against each other, which checks and types what their summaries and rules read of other records. */
export class ObjectLinker {
  private readonly computed = new Map<string, ComputedFields>();

  constructor(objects: Iterable<CompiledObject>) {
    const linking = { findObject: this.findObject, chain: [] };
    for (const { object, fields } of objects) {
      if (this.computed.has(object.name)) {
        throw new SchemaError(object.name, [{ path: 'name', message: 'is the name of another object.' }]);
      }
      this.computed.set(object.name, new ComputedFields(object.name, object.fields, fields, linking));
    }
  }

  /** One of the objects, linked. Throws a `SchemaError` that names each of its faults. */
  link(compiled: CompiledObject): CompiledObject {
    const { object, fields } = compiled;
    if (!compiled.namesOtherObjects) return compiled;
    const problems: SchemaProblem[] = [];
    const parts = compileConditions(object, this.computed.get(object.name)!, this.findObject, problems);
    if (problems.length > 0) throw new SchemaError(object.name, problems);
    return new CompiledObject({ object, fields, ...parts });
  }

  /** For a caller that links only some of the objects. Throws if any field that those have read has a fault. */
  assertReadFieldsSound(): void {
    for (const [name, { problems }] of this.computed) {
      if (problems.length > 0) throw new SchemaError(name, problems);
    }
  }

  readonly findObject: FindObject = (name) => {
    const found = this.computed.get(name);
    if (found) return found.readable;
    throw new Error(
      `needs ${show(name)}, which is not a registered object.${didYouMean(name, this.computed.keys())}`,
    );
  };
}

/** The hooks of several objects, by name. Unlike `compile`, it checks what each reads of the others. */
export function compileAll<const O extends ObjectDefinition>(
  objects: readonly O[],
): Record<O['name'], CompiledObject> {
  if (!Array.isArray(objects))
    throw invalidInput(`compileAll takes a list of objects, not ${show(objects)}.`);
  const alone = objects.map((object: O) => compile(object));
  const linker = new ObjectLinker(alone);
  const linked = alone.map((compiled) => [compiled.object.name, linker.link(compiled)]);
  return Object.fromEntries(linked) as Record<O['name'], CompiledObject>;
}
