// Which object, if any, a write to a name concerns.
import type { Database } from '../../db/database.js';
import type { TableName } from '../../db/dialects/facts.js';
import type { Steps } from '../../db/steps.js';
import { RouteSearch, type Claim, type Claims, type Destination } from '../../tables/write-routes.js';

const MOST_CACHED = 20_000;

/** A name is `harmless` if no search path could make it lead to an object, and `unlisted` if the catalog lacks it. */
type Standing = 'harmless' | 'unlisted';

const toKey = ({ schema = '', name }: TableName): string => `${schema}\0${name}`;

/**
 * What a name means depends on the connection's search path, which a transaction can change. So all that is
 * remembered is what holds under every path, and any other name is asked about at each write.
 */
export class Destinations {
  private readonly standings: () => Map<string, Standing>;

  constructor(
    private readonly database: Database,
    private readonly claims: Claims,
  ) {
    this.standings = database.untilStale(() => new Map());
  }

  /** The object that spells its table's name just so. */
  claimedAs({ schema, name }: TableName): Claim | undefined {
    return this.claims.named(name).find((claim) => claim.schema === schema && claim.name === name);
  }

  /** Whether a write to this name is known to concern no object. */
  isHarmless(table: TableName): boolean {
    return this.claims.named(table.name).length === 0 && this.standings().get(toKey(table)) === 'harmless';
  }

  *find(table: TableName): Steps<Destination | undefined> {
    const claimed = this.claimedAs(table) ?? (yield* this.findClaim(table));
    if (claimed) return { kind: 'own', claim: claimed };
    const standings = this.standings();
    if (standings.get(toKey(table)) === 'harmless') return undefined;

    const search = new RouteSearch(this.claims, this.database.dialect);
    const meant = yield* search.meantBy(table);
    const destination = meant && (yield* search.destinationOf(meant));
    if (destination) return destination;
    for (const relation of yield* search.relations(table)) {
      const elsewhere = relation === meant ? undefined : yield* search.destinationOf(relation);
      // An object's own table is recognised above, whatever is remembered.
      if (elsewhere && elsewhere.kind !== 'own') return undefined;
    }
    if (standings.size >= MOST_CACHED) standings.clear();
    standings.set(toKey(table), meant ? 'harmless' : 'unlisted');
    return undefined;
  }

  /**
   * Notes that a statement with these names has succeeded. One that the catalog lacks is then no view that is yet
   * to be made, but something like a temporary table or an alias.
   */
  confirm(tables: readonly TableName[]): void {
    const standings = this.standings();
    for (const key of tables.map(toKey)) {
      if (standings.has(key)) standings.set(key, 'harmless');
    }
  }

  /** A name in another case or schema may be the same table, or not. Only the database knows. */
  private *findClaim(table: TableName): Steps<Claim | undefined> {
    for (const claim of this.claims.named(table.name)) {
      if (yield* this.database.dialect.isSameTable(table, claim)) return claim;
    }
    return undefined;
  }
}
