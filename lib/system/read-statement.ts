// Reads what one of sync's own statements does from its opening words. Those are alike on every database, and name
// the table that is really changed, which may be a partition of an object's table or one that it points to.
import type { Alteration, Dropped } from '../db/dialects/ddl-locks/ddl-locks.js';
import type { Dialect } from '../db/dialects/dialect.js';
import type { TableName } from '../db/dialects/facts.js';
import { asKeyword, asName, isSignificant, tokenize, type Token } from '../db/dialects/tokens.js';

export interface StatementFacts {
  readonly table?: TableName;
  readonly alteration?: Alteration;
  /** What it does to its table, such as `add the column status`. */
  readonly action?: string;
  /** The columns of an index that it creates. */
  readonly columns?: readonly string[];
  readonly dropped?: Dropped;
}

class Words {
  constructor(private readonly tokens: readonly Token[]) {}

  startWith(...words: string[]): boolean {
    return words.every((word, i) => asKeyword(this.tokens[i]) === word);
  }

  has(word: string): boolean {
    return this.find(word) >= 0;
  }

  /** The name, with any schema, that follows the first use of a word. */
  nameAfter(word: string): TableName {
    const [first, dot, second] = this.tokens.slice(this.find(word) + 1);
    return asKeyword(dot) === '.'
      ? { schema: asName(first), name: asName(second)! }
      : { name: asName(first)! };
  }

  namesAfter(word: string): string[] {
    const rest = this.tokens.slice(this.find(word) + 1);
    return rest.filter(({ kind }) => kind === 'quotedName').map((token) => asName(token)!);
  }

  private find(word: string): number {
    return this.tokens.findIndex((token) => asKeyword(token) === word);
  }
}

/** A statement that changes no table, or only a setting, has no facts. */
export function readStatement({ lexicons }: Dialect, sql: string): StatementFacts {
  const words = new Words(tokenize(lexicons[0], sql).filter(isSignificant));
  if (words.startWith('create', 'table')) return { table: words.nameAfter('exists') };
  if (words.startWith('create', 'trigger')) return readNewTrigger(words);
  if (words.startWith('create', 'index') || words.startWith('create', 'unique')) return readNewIndex(words);
  if (words.startWith('alter', 'table')) return readAlter(words);
  if (words.startWith('drop')) return readDrop(words);
  if (words.startWith('update') && !words.startWith('update', 'writegate_meta')) {
    return { table: words.nameAfter('update'), alteration: 'update rows', action: 'update rows' };
  }
  return {};
}

/** SQLite puts the schema on the name of what is created, and not on its table's. */
function findTableOf(words: Words, created: TableName): TableName {
  return { schema: created.schema, ...words.nameAfter('on') };
}

function readNewTrigger(words: Words): StatementFacts {
  const table = findTableOf(words, words.nameAfter('trigger'));
  return { table, alteration: 'add trigger', action: 'add triggers' };
}

function readNewIndex(words: Words): StatementFacts {
  const index = words.nameAfter('index');
  const columns = words.namesAfter('(');
  const isUnique = words.startWith('create', 'unique');
  const which = columns.length > 0 ? `on (${columns.join(', ')})` : index.name;
  return {
    table: findTableOf(words, index),
    alteration: isUnique ? 'add unique index' : 'add index',
    action: `add ${isUnique ? 'a unique' : 'an'} index ${which}`,
    columns,
  };
}

function readAlter(words: Words): StatementFacts {
  const table = words.nameAfter('table');
  if (!words.has('column')) return { table, alteration: 'add trigger', action: 'add triggers' };
  const isFilled = ['identity', 'auto_increment', 'stored'].some((word) => words.has(word));
  const action = `add the column ${words.nameAfter('column').name}`;
  return { table, alteration: isFilled ? 'add filled column' : 'add column', action };
}

function readDrop(words: Words): StatementFacts {
  const kind = (['index', 'trigger', 'function'] as const).find((each) => words.startWith('drop', each));
  if (!kind) return {};
  const name = words.nameAfter(words.has('exists') ? 'exists' : kind);
  const table = words.has('on') ? words.nameAfter('on') : undefined;
  return {
    table,
    alteration: `drop ${kind}`,
    action: kind === 'index' ? `drop the index ${name.name}` : 'drop triggers that Writegate made',
    dropped: { ...name, kind, table },
  };
}
