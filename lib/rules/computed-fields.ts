import { messageOf, type SchemaProblem } from '../schema/errors.js';
import { FIELD_KINDS, type FieldDefinition } from '../schema/field.js';
import type { StoredField } from '../schema/object.js';
import {
  readGiven,
  UNTYPED,
  type ComputedField,
  type FindObject,
  type ReadableFields,
} from './computed-field.js';
import { compileFormula } from './formula.js';
import { compileSummary, describeSummary, type At } from './summary.js';

/** What objects that are compiled together share. */
export interface Linking {
  readonly findObject: FindObject | undefined;
  /** The fields that are being compiled, as `object.field`. Each is waiting for the next. */
  readonly chain: string[];
}

/** Ends the compilation of a field whose fault has been noted. */
class Reported extends Error {}

/** One object's formulas and summaries. Each is compiled when it is first asked for, since they read each other. */
export class ComputedFields {
  readonly names: readonly string[];
  readonly problems: SchemaProblem[] = [];
  readonly readable: ReadableFields;
  private readonly compiled = new Map<string, ComputedField>();

  constructor(
    private readonly object: string,
    private readonly definitions: Readonly<Record<string, FieldDefinition>>,
    stored: ReadonlyMap<string, StoredField>,
    private readonly linking: Linking = { findObject: undefined, chain: [] },
  ) {
    this.names = Object.keys(definitions).filter(
      (name) => FIELD_KINDS[definitions[name]!.type] === 'virtual',
    );
    this.readable = { fields: stored, computed: this };
  }

  /** Every one of them, in the order of the definition. */
  compileAll(): ReadonlyMap<string, ComputedField> {
    return new Map(this.names.map((name) => [name, this.get(name)!]));
  }

  /** Throws an Error if the field is read by something that it reads itself. */
  get(name: string): ComputedField | undefined {
    if (this.compiled.has(name) || !this.names.includes(name)) return this.compiled.get(name);
    const { chain } = this.linking;
    const link = `${this.object}.${name}`;
    if (chain.includes(link)) {
      throw new Error(
        `goes round in a circle: ${[...chain.slice(chain.indexOf(link)), link].join(' reads ')}.`,
      );
    }
    chain.push(link);
    try {
      this.compiled.set(name, this.compile(name));
    } catch (error) {
      if (!(error instanceof Reported)) throw error;
      this.compiled.set(name, standIn(name));
    } finally {
      chain.pop();
    }
    return this.compiled.get(name);
  }

  private compile(name: string): ComputedField {
    const definition = this.definitions[name]!;
    const { findObject } = this.linking;
    if (definition.type === 'formula') {
      return this.at(`fields.${name}.expression`, () => compileFormula(name, definition, this.readable));
    }
    if (!findObject) return describeSummary(name, definition);
    const at: At = (key, build) => this.at(`fields.${name}.summaryOperations.${key}`, build);
    return compileSummary(this.object, name, definition, findObject, at);
  }

  private at<T>(path: string, build: () => T): T {
    try {
      return build();
    } catch (error) {
      this.problems.push({ path, message: messageOf(error) });
      throw new Reported();
    }
  }
}

/** Takes the place of a field that has a fault, so that what reads it is not blamed too. */
function standIn(name: string): ComputedField {
  return {
    name,
    ...UNTYPED,
    audit: false,
    reads: [],
    summaries: [],
    readsClock: false,
    valueIn: (state) => readGiven(name, state),
  };
}
