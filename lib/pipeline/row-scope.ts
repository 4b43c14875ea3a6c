// The engine's `scope` option, which limits each call to some of an object's rows, such as one tenant's.
// It has nothing to do with `db/scope.ts`, which is about transactions.
import type { CompiledObject } from '../rules/compile.js';
import type { Actor } from '../schema/actor.js';
import { WritegateError } from '../schema/errors.js';
import { holdsJson, type CheckedObject } from '../schema/object.js';
import { isBlank, isRow, Refusal, sameValue, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import { equalsExactly } from '../tables/filter.js';
import { allOf, type Condition } from '../tables/select.js';
import type { Table } from '../tables/table.js';

/** Gives the values that a record must have for this actor to reach it. Giving nothing leaves the object unscoped. */
export type ScopeOption = (call: {
  readonly actor: Actor | undefined;
  readonly object: CheckedObject;
}) => Readonly<Row> | undefined;

/** The rows of one table that one call may reach. */
export class RowScope {
  /** What they hold, as their columns read it back. */
  readonly values: Row = {};
  /** Those values that are not null. A new record gets them, and keeps them. */
  readonly stamps: Row = {};
  readonly condition: Condition;
  /** The condition that a row has the stamps. Undefined if there are none. */
  readonly isOwn: Condition | undefined;
  /** The condition that a row lacks one of the stamps, as another tenant's does. Undefined if there are none. */
  readonly isForeign: Condition | undefined;

  constructor(table: Table, checked: Row) {
    for (const [name, value] of Object.entries(checked)) {
      const fitted = table.fit(table.columns.get(name)!, value);
      if (fitted instanceof Refusal) throw invalidScope(table.object, `${name} ${fitted.reason}`);
      this.values[name] = fitted;
      if (value !== null) this.stamps[name] = fitted;
    }
    this.condition = holding(table, this.values);
    if (Object.keys(this.stamps).length === 0) return;
    this.isOwn = holding(table, this.stamps);
    const { sql, params } = this.isOwn;
    // A plain NOT would pass over a row that has a null there.
    this.isForeign = { sql: `case when ${sql} then 1 else 0 end = 0`, params };
  }

  /** Whether a whole stored row has the stamps, even if a null filter hides it. */
  owns(row: Row): boolean {
    return Object.entries(this.stamps).every(([name, value]) => sameValue(row[name], value));
  }

  /** Whether a whole stored row is one of them. */
  includes(row: Row): boolean {
    return Object.entries(this.values).every(([name, value]) => sameValue(row[name], value));
  }
}

function holding(table: Table, values: Row): Condition {
  return allOf(Object.entries(values).map(([name, value]) => equalsExactly(table, name, value)));
}

/** A condition, narrowed to the rows of a scope if there is one. */
export function within<C extends Condition | undefined>(
  scope: RowScope | undefined,
  where: C,
): C | Condition {
  if (!scope) return where;
  return where ? allOf([where, scope.condition]) : scope.condition;
}

/** The refusal of a write that has chosen a row for itself. It tells nothing of the row, not even its key. */
export function outOfScope(object: string): WritegateError {
  const message = `${object}: this write touches a record that is outside its actor's scope.`;
  return new WritegateError('PERMISSION_DENIED', message, { object });
}

/** One engine's `scope` option. */
export class RowScopes {
  private readonly byCall = new WeakMap<object, Map<CompiledObject, RowScope | undefined>>();

  constructor(private readonly option: ScopeOption) {}

  /** An object's scope in one call, for which `call` stands. The option is asked only the first time. */
  resolve(
    call: object,
    actor: Actor | undefined,
    compiled: CompiledObject,
    table: Table,
  ): RowScope | undefined {
    const known = this.byCall.get(call) ?? new Map<CompiledObject, RowScope | undefined>();
    if (!known.has(compiled)) {
      const values = this.ask(actor, compiled);
      known.set(compiled, values && new RowScope(table, values));
      this.byCall.set(call, known);
    }
    return known.get(compiled);
  }

  /** Asks the option, and checks its answer. No mistake in that may come to mean every row. */
  ask(actor: Actor | undefined, compiled: CompiledObject): Row | undefined {
    const { object } = compiled;
    const given: unknown = this.option({ actor: actor ?? undefined, object });
    if (given === undefined) return undefined;
    if (given instanceof Promise) {
      given.catch(() => undefined);
      throw invalidScope(object, 'it is a promise. The scope function cannot be async.');
    }
    if (!isRow(given)) {
      throw invalidScope(
        object,
        `it is ${show(given)}. Give an object of values, or undefined for every row.`,
      );
    }
    const entries = Object.entries(given).map(([name, value]) => [name, checkValue(compiled, name, value)]);
    return entries.length > 0 ? (Object.fromEntries(entries) as Row) : undefined;
  }
}

function checkValue({ object, fields }: CompiledObject, name: string, value: unknown): unknown {
  const field = fields.get(name);
  if (!field) {
    const hint = didYouMean(name, fields.keys());
    throw invalidScope(object, `${show(name)} is not one of its stored fields.${hint}`);
  }
  if (value === null) return null;
  if (value === undefined)
    throw invalidScope(object, `${name} is undefined. Has the call an actor with one?`);
  if (typeof value === 'object' || typeof value === 'function' || isBlank(value)) {
    throw invalidScope(object, `${name} is ${show(value)}. Give one value, or null.`);
  }
  if (holdsJson(field.kind)) throw invalidScope(object, `${name} holds JSON, which cannot be compared.`);
  const checked = field.check(value);
  if (checked instanceof Refusal) throw invalidScope(object, `${name} ${checked.reason}`);
  return checked;
}

function invalidScope({ name }: CheckedObject, reason: string): WritegateError {
  return new WritegateError('INVALID_CONFIG', `The scope of ${name} is not valid: ${reason}`, {
    object: name,
  });
}
