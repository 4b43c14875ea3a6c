// A write can change a registered table without naming it: through a view, a rule, a partition or a parent.
import type { Knex } from 'knex';
import type { Dialect } from '../db/dialects/dialect.js';
import type { Relation, TableName } from '../db/dialects/facts.js';
import type { Steps } from '../db/steps.js';
import { keyOf, type CheckedObject } from '../schema/object.js';
import { physicalColumn, physicalTable } from './table-spec.js';
import { findColumn, type Table } from './table.js';

type Located = Required<TableName>;

/** An object, with the name that it gives its table. */
export interface Claim extends TableName {
  readonly object: CheckedObject;
}

/** Where a write to some table or view ends up, if that concerns an object. */
export type Destination =
  /** It is the object's table. */
  | { readonly kind: 'own'; readonly claim: Claim }
  /** It has the name and the key column of the table of an object that names no schema, and is in another schema. */
  | { readonly kind: 'namesake'; readonly claim: Claim }
  /** It passes the write on to the object's table, or shares rows with it. */
  | { readonly kind: 'through'; readonly claim: Claim }
  /** It is, or leads to, a view whose definition we may not read. */
  | { readonly kind: 'hidden'; readonly view: Located };

export const showTable = ({ schema, name }: TableName): string =>
  schema === undefined ? name : `${schema}.${name}`;

const isSame = (a: Located, b: Located): boolean => a.schema === b.schema && a.name === b.name;

/** The registered objects, by the names of their tables. */
export class Claims {
  private readonly byName = new Map<string, Claim[]>();

  constructor(
    readonly knex: Knex,
    readonly objects: readonly CheckedObject[],
  ) {
    for (const object of objects) {
      const table = physicalTable(knex, object);
      this.byName.set(table.name.toLowerCase(), [...this.named(table.name), { ...table, object }]);
    }
  }

  /** Those whose tables have this name, in any schema or case. */
  named(name: string): readonly Claim[] {
    return this.byName.get(name.toLowerCase()) ?? [];
  }
}

/** One search of the database's catalog. It asks about each name once. */
export class RouteSearch {
  private readonly found = new Map<string, readonly Relation[]>();

  constructor(
    private readonly claims: Claims,
    private readonly dialect: Dialect,
  ) {}

  /** The tables and views of a name: in its schema, or in all of them if it has none. */
  *relations(table: TableName): Steps<readonly Relation[]> {
    const key = JSON.stringify([table.schema, table.name]);
    if (!this.found.has(key)) this.found.set(key, yield* this.dialect.findRelations(table));
    return this.found.get(key)!;
  }

  /** The one that a statement on this connection would mean by the name. */
  *meantBy(table: TableName): Steps<Relation | undefined> {
    const relations = yield* this.relations(table);
    return relations.find(({ isFoundByBareName }) => table.schema !== undefined || isFoundByBareName);
  }

  *destinationOf(relation: Relation): Steps<Destination | undefined> {
    return (yield* this.identify(relation)) ?? (yield* this.follow(relation));
  }

  /** Follows a write to the other tables that it may change, and stops at the first of an object other than `except`. */
  *follow(
    start: Relation,
    except?: CheckedObject,
  ): Steps<Extract<Destination, { kind: 'through' | 'hidden' }> | undefined> {
    const reached = [start];
    for (const relation of reached) {
      if (!relation.passesWritesTo) return { kind: 'hidden', view: relation };
      const next = yield* this.resolveTargets(relation.schema, relation.passesWritesTo);
      const unseen = next.filter((target) => !reached.some((seen) => isSame(seen, target)));
      for (const table of [...unseen, ...relation.sharesRowsWith]) {
        const claim = (yield* this.identify(table, except))?.claim;
        if (claim) return { kind: 'through', claim };
      }
      reached.push(...unseen);
    }
    return undefined;
  }

  /** The tables that a view or a rule passes a write on to, at any depth. */
  *passesOnTo(table: TableName): Steps<TableName[]> {
    const start = yield* this.meantBy(table);
    const reached = start ? [start] : [];
    for (const { schema, passesWritesTo = [] } of reached) {
      const next = yield* this.resolveTargets(schema, passesWritesTo);
      reached.push(...next.filter((target) => !reached.some((seen) => isSame(seen, target))));
    }
    // A bare name stays right under another tenant's search path.
    return reached
      .slice(1)
      .map(({ schema, name, isFoundByBareName }) => (isFoundByBareName ? { name } : { schema, name }));
  }

  /** A bare name in a trigger may mean a table of the trigger's own schema, whatever it means to this connection. */
  private *resolveTargets(home: string, targets: readonly TableName[]): Steps<Relation[]> {
    const resolved = new Set<Relation>();
    for (const target of targets) {
      for (const relation of yield* this.relations(target)) {
        const mayBeMeant =
          target.schema !== undefined || relation.isFoundByBareName || relation.schema === home;
        if (mayBeMeant) resolved.add(relation);
      }
    }
    return [...resolved];
  }

  /** Whether a table is an object's own, or its namesake. */
  private *identify(
    table: Located,
    except?: CheckedObject,
  ): Steps<Extract<Destination, { kind: 'own' | 'namesake' }> | undefined> {
    let namesake: Claim | undefined;
    for (const claim of this.claims.named(table.name)) {
      const relation = (yield* this.relations(claim)).find((each) => isSame(each, table));
      if (!relation || claim.object === except) continue;
      if (relation === (yield* this.meantBy(claim))) return { kind: 'own', claim };
      if (!namesake && (yield* this.hasKeyColumn(table, claim.object))) namesake = claim;
    }
    return namesake && { kind: 'namesake', claim: namesake };
  }

  private *hasKeyColumn(table: Located, object: CheckedObject): Steps<boolean> {
    const facts = yield* this.dialect.describe(table);
    const key = physicalColumn(this.claims.knex, object, keyOf(object));
    return facts !== undefined && findColumn(this.dialect, facts, key) !== undefined;
  }
}

/** Why a write to a table cannot be judged, and what to do instead. It completes a sentence that ends in "because". */
export function explainDestination(
  written: TableName,
  destination: Exclude<Destination, { kind: 'own' }>,
): string {
  const given = showTable(written);
  if (destination.kind === 'hidden') {
    const view = showTable(destination.view);
    return `the view ${view} may be over a registered table, and its definition is hidden. Grant this user SHOW VIEW on it.`;
  }
  const own = showTable(destination.claim);
  if (destination.kind === 'through')
    return `a write to ${given} can change the rows of ${own}. Write to ${own} itself.`;
  return (
    `${given} is not in the schema where ${own} is found, and may be another copy of it. Say which table the ` +
    `object means, with table: '${given}' to check this one, or with table: 'schema.${own}' to leave it alone.`
  );
}

/** Why an object's own table must not be written, if that would change the rows of another object. */
export function* findOverlap(claims: Claims, table: Table): Steps<string | undefined> {
  if (claims.objects.length < 2) return undefined;
  const search = new RouteSearch(claims, table.dialect);
  const relation = yield* search.meantBy(table.name);
  const destination = relation && (yield* search.follow(relation, table.object));
  if (destination?.kind !== 'through') return destination && explainDestination(table.name, destination);
  const other = destination.claim.object.name;
  const remedy = table.facts.isView ? `Write to ${other} instead.` : 'Register only one of the two.';
  return `a write to its table can change the rows of ${other}, whose rules would not see it. ${remedy}`;
}
