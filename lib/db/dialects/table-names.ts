// Finds the names of tables in SQL. A name too many does no harm, since the database has no such table.
import type { Dialect } from './dialect.js';
import type { TableName } from './facts.js';
import { asKeyword, asName, isSignificant, tokenize, type Token } from './tokens.js';

export type Naming = Pick<Dialect, 'lexicons' | 'hasCaseSensitiveNames'>;

/** The words that can come between a verb and its table, as in `update or replace` and `update only`. */
const CONFLICT_ACTIONS = new Set(['rollback', 'abort', 'replace', 'fail', 'ignore']);
/** After these, `update` starts no statement: it is a lock, a merge, or the event of a trigger or a rule. */
const BEFORE_OTHER_UPDATES = new Set(['for', 'key', 'do', 'on', 'of']);

/** The significant tokens of some SQL, from which names can be read. */
class Words {
  readonly tokens: readonly Token[];

  constructor(
    private readonly naming: Naming,
    sql: string,
  ) {
    this.tokens = tokenize(naming.lexicons[0], sql).filter(isSignificant);
  }

  keyword(at: number): string {
    return asKeyword(this.tokens[at]);
  }

  name(at: number): string | undefined {
    const token = this.tokens[at];
    // SQLite takes a string where a name belongs.
    if (token?.kind === 'string') return token.text.slice(1, -1).replaceAll("''", "'");
    if (token?.kind !== 'word' || !this.naming.hasCaseSensitiveNames) return asName(token);
    return token.text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  }

  /** The table whose name starts at a token, and the position of that name's last part. */
  table(start: number): { table: TableName; last: number } | undefined {
    let last = start;
    while (this.keyword(last + 1) === '.') last += 2;
    const name = this.name(last);
    if (name === undefined) return undefined;
    return { table: { schema: last > start ? this.name(last - 2) : undefined, name }, last };
  }

  /** The table that a keyword leads to, if there is one. */
  tableAfter(keywordAt: number): TableName[] {
    let at = keywordAt + 1;
    if (this.keyword(at) === 'or' && CONFLICT_ACTIONS.has(this.keyword(at + 1))) at += 2;
    while (this.keyword(at) === 'only' || this.keyword(at) === '(') at++;
    const found = this.table(at);
    return found ? [found.table] : [];
  }
}

/** The table in a clause that is one name, with or without an alias. `qualifier` is how other clauses refer to it. */
export function readLoneTable(
  naming: Naming,
  sql: string,
): { table: TableName; qualifier: string; aliased: boolean } | undefined {
  const words = new Words(naming, sql);
  const found = words.table(0);
  const hasOnlyNames = words.tokens.every((token) => asName(token) !== undefined || token.text === '.');
  if (!found || found.last > 2 || !hasOnlyNames || words.keyword(0) === 'only') return undefined;
  const rest = words.tokens.length - 1 - found.last;
  const aliased = rest === 1 || (rest === 2 && words.keyword(found.last + 1) === 'as');
  if (rest > 0 && !aliased) return undefined;
  return { table: found.table, qualifier: words.tokens.at(-1)!.text, aliased };
}

/** Everything in some SQL that could be the name of a table. */
export function findNames(naming: Naming, sql: string): TableName[] {
  const words = new Words(naming, sql);
  const tables: TableName[] = [];
  for (let at = 0; at < words.tokens.length; at++) {
    const found = words.table(at);
    if (!found) continue;
    tables.push(found.table);
    at = found.last;
  }
  return tables;
}

/** The tables that some statements insert into, update or delete from. */
export function findWrittenTables(naming: Naming, sql: string): TableName[] {
  const words = new Words(naming, sql);
  return words.tokens.flatMap((_, at) => {
    const word = words.keyword(at);
    const before = words.keyword(at - 1);
    const leadsToTable =
      word === 'into' ||
      (word === 'from' && before === 'delete') ||
      (word === 'update' && !BEFORE_OTHER_UPDATES.has(before));
    return leadsToTable ? words.tableAfter(at) : [];
  });
}

/** The tables whose rows a view shows, in a definition as the database prints it. Those of its subqueries are only read. */
export function findViewedTables(naming: Naming, definition: string): TableName[] {
  const words = new Words(naming, definition);
  const tables: TableName[] = [];
  /** For each parenthesis that is open, whether it holds a subquery. */
  const open: boolean[] = [];
  for (let at = 0; at < words.tokens.length; at++) {
    const word = words.keyword(at);
    if (word === '(') open.push(['select', 'with'].includes(words.keyword(at + 1)));
    if (word === ')') open.pop();
    const leadsToTable = word === 'from' || word === 'join' || word === 'straight_join';
    if (leadsToTable && !open.includes(true)) tables.push(...words.tableAfter(at));
  }
  return tables;
}
