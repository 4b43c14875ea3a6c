import type { TableName } from './facts.js';

export interface Quoting {
  quote(name: string): string;
  /** Text as a literal, for DDL, which takes no parameters. */
  literal(text: string): string;
}

/** Puts text between two marks, and doubles any that it holds. */
export const enclosedIn =
  (mark: string) =>
  (text: string): string =>
    mark + text.replaceAll(mark, mark + mark) + mark;

export function quoteTable(dialect: Quoting, { schema, name }: TableName): string {
  return (schema === undefined ? '' : `${dialect.quote(schema)}.`) + dialect.quote(name);
}
