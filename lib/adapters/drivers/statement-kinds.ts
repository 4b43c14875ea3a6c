// What a statement is likely to do. It only chooses how the statement is sent: one that writes though it looks like a
// read is still caught, by the triggers.
import type { Database } from '../../db/database.js';
import type { Dialect } from '../../db/dialects/dialect.js';
import { asKeyword, isSignificant, tokenize } from '../../db/dialects/tokens.js';
import { classifyForMysql } from './mysql/statement-kinds.js';

/** A `call` is a read that calls a function for its own sake, and so may well write. */
export type DataKind = 'read' | 'call' | 'write';
/** A `script` is several statements, of which some begin or end a transaction. */
export type ControlKind = 'begin' | 'commit' | 'rollback' | 'savepoint' | 'rollbackTo' | 'script';
export type StatementKind = DataKind | ControlKind;

const WRITES = ['insert', 'update', 'delete', 'merge', 'replace'];
const MAY_WRITE = [...WRITES, 'truncate', 'do', 'call', 'execute'];
const DATA_KINDS: readonly DataKind[] = ['read', 'call', 'write'];
const PLAIN_WRITE = /^\s*(insert|update|delete)\b[^;]*;?\s*$/i;
const PLAIN_READ = /^\s*select\b[^;]*;?\s*$/i;
const MOST_KNOWN = 2000;
const LONGEST_KNOWN = 10_000;

export const isDataKind = (kind: StatementKind): kind is DataKind => DATA_KINDS.some((each) => each === kind);

/** The kinds of the statements that one engine's guarded drivers have sent lately. */
export class StatementKinds {
  private readonly known = new Map<string, StatementKind>();

  constructor(private readonly dialect: Dialect) {}

  of(sql: string): StatementKind {
    // mysql2 puts the values into the text, so few texts are seen twice. A read that writes is only sent again.
    if (this.dialect.ddlCommits && PLAIN_READ.test(sql)) return 'read';
    return this.known.get(sql) ?? this.remember(sql, PLAIN_WRITE.test(sql) ? 'write' : this.classify(sql));
  }

  remember(sql: string, kind: StatementKind): StatementKind {
    if (this.known.size >= MOST_KNOWN) this.known.clear();
    if (sql.length <= LONGEST_KNOWN) this.known.set(sql, kind);
    return kind;
  }

  private classify(sql: string): StatementKind {
    const statements: string[][] = [[]];
    for (const token of tokenize(this.dialect.lexicons[0], sql).filter(isSignificant)) {
      const word = asKeyword(token);
      if (word === ';') statements.push([]);
      else statements.at(-1)!.push(word);
    }
    const kinds = statements
      .filter((words) => words.length > 0)
      .map(this.dialect.ddlCommits ? classifyForMysql : classifyOne);
    if (kinds.length === 1) return kinds[0]!;
    if (!kinds.every(isDataKind)) return 'script';
    return DATA_KINDS.findLast((kind) => kinds.includes(kind)) ?? 'read';
  }
}

const kindsByDatabase = new WeakMap<Database, StatementKinds>();

/** The guarded drivers and the knex guard share these, so that each learns of a read that wrote. */
export const kindsOf = (database: Database): StatementKinds =>
  kindsByDatabase.getOrInsertComputed(database, () => new StatementKinds(database.dialect));

function classifyOne(words: readonly string[]): StatementKind {
  const [first = '', second] = words;
  if (first === 'begin' || first === 'start') return 'begin';
  if (first === 'savepoint') return 'savepoint';
  if (first === 'prepare' && second === 'transaction') return 'script';
  if (['commit', 'end', 'rollback', 'abort'].includes(first)) {
    if (words.includes('chain') || second === 'prepared') return 'script';
    if (first === 'commit' || first === 'end') return 'commit';
    return words.includes('to') ? 'rollbackTo' : 'rollback';
  }
  if (MAY_WRITE.includes(first)) return 'write';
  const writes = (word: string, i: number): boolean =>
    WRITES.includes(word) &&
    !['for', 'key'].includes(words[i - 1]!) &&
    (word !== 'replace' || words[i + 1] !== '(');
  if ((first === 'with' || first === 'explain') && words.some(writes)) return 'write';
  if (first !== 'select') return 'read';
  const from = words.indexOf('from');
  const callsFunction =
    from === -1
      ? words.includes('(')
      : words[from + 2] === '(' || (words[from + 2] === '.' && words[from + 4] === '(');
  return callsFunction ? 'call' : 'read';
}
