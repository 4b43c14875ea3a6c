// The proposed row is the one that an insert would have stored, had it met no conflict.
import { asKeyword, asName, isSignificant, tokenize, type Token } from '../../db/dialects/tokens.js';
import type { Fragment } from '../../db/fragments.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { SqlValue, type Row } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import type { Column, Table } from '../../tables/table.js';

/** A proposed row's value in a column, which is the column's default if the row leaves it out. */
export function valueOrDefault({ name, facts }: Column, proposed: Row): unknown {
  if (proposed[name] !== undefined) return proposed[name];
  if (facts.auto || facts.defaultSql === undefined) return null;
  return new SqlValue(`(${facts.defaultSql})`);
}

/** Puts the proposed row's values in place of its columns. A merge is made as an UPDATE, which has no such row. */
export function withProposed(write: ObjectWrite, { sql, bindings }: Fragment, proposed: Row): SqlValue {
  const { table } = write;
  const tokens = tokenize(table.dialect.lexicons[0], sql);
  const unused = [...bindings];
  const params: unknown[] = [];
  let text = '';
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at]!;
    const reference = findReference(write, tokens, at);
    if (reference) {
      text += proposedTerm(table, reference.column, proposed, params);
      at = tokens.indexOf(reference.last, at);
      continue;
    }
    if (token.kind === 'placeholder') params.push(unused.shift());
    text += token.text;
  }
  return new SqlValue(text, params);
}

/** The column of the proposed row whose name starts at a token: `excluded.x`, or MySQL's `values(x)`. */
function findReference(
  { table, registered }: ObjectWrite,
  tokens: readonly Token[],
  at: number,
): { column: Column; last: Token } | undefined {
  const opening = asName(tokens[at])?.toLowerCase();
  if (opening !== 'excluded' && opening !== 'values') return undefined;
  const [mark, name, closer] = tokens.slice(at + 1).filter(isSignificant);
  const isExcluded = opening === 'excluded' && asKeyword(mark) === '.';
  const isValues = opening === 'values' && asKeyword(mark) === '(' && asKeyword(closer) === ')';
  if (isExcluded && asKeyword(name) === '*') {
    throw cannotJudge(registered.name, 'it uses excluded.*. Name the columns.');
  }
  const column = (isExcluded || isValues) && table.columnFor(asName(name) ?? '');
  return column ? { column, last: isExcluded ? name! : closer! } : undefined;
}

/** The SQL for a proposed row's value in a column. Its parameters are added to `params`. */
function proposedTerm(table: Table, column: Column, proposed: Row, params: unknown[]): string {
  const value = valueOrDefault(column, proposed);
  const { sql, bindings } = value instanceof SqlValue ? value : SqlValue.asGiven(table.encode(column, value));
  params.push(...bindings);
  const { castType } = column.facts;
  return castType === undefined ? `(${sql})` : `cast(${sql} as ${castType})`;
}
