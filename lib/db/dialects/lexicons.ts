// How each database reads the text of a statement.
import type { Lexicon, Matcher } from './tokens.js';

const SPACE = /[ \t\n\r\f\v]+/y;
const PLACEHOLDER = /\?/y;
const WORD = /[\w$\u0080-\uffff]+/y;
const BLOCK_COMMENT = /\/\*[^]*?\*\//y;
const SINGLE_QUOTED = /(?:'[^']*')+/y;
const DOUBLE_QUOTED = /(?:"[^"]*")+/y;
const BACKTICKED = /(?:`[^`]*`)+/y;
const SINGLE_QUOTED_WITH_ESCAPES = /(?:'[^'\\]*(?:\\[^][^'\\]*)*')+/y;
const DOUBLE_QUOTED_WITH_ESCAPES = /(?:"[^"\\]*(?:\\[^][^"\\]*)*")+/y;

export const SQLITE_LEXICONS: readonly [Lexicon] = [
  [
    ['space', SPACE],
    ['otherParameter', /\?\d+|[:@$#][\w$\u0080-\uffff]+/y],
    ['word', WORD],
    ['placeholder', PLACEHOLDER],
    ['quotedName', BACKTICKED],
    ['quotedName', DOUBLE_QUOTED],
    ['quotedName', /\[[^\]]*\]/y],
    ['string', SINGLE_QUOTED],
    ['comment', /--[^\n]*/y],
    ['comment', BLOCK_COMMENT],
    ['unclosed', /['"`[]|\/\*/y],
  ],
];

const mysqlLexicon = (singleQuoted: RegExp, doubleQuoted: RegExp): Lexicon => [
  ['space', SPACE],
  ['word', WORD],
  ['placeholder', PLACEHOLDER],
  ['quotedName', BACKTICKED],
  ['string', singleQuoted],
  // Under ANSI_QUOTES this is a name. A statement that has a string where a name belongs fails by itself.
  ['quotedName', doubleQuoted],
  // Two dashes with no space or control character after them are two minus signs.
  ['comment', /(?:#|--(?![!-~\u0080-\uffff]))[^\n]*/y],
  ['executableComment', /\/\*M?!/y],
  ['comment', BLOCK_COMMENT],
  ['unclosed', /['"`]|\/\*/y],
];

export const MYSQL_LEXICONS: readonly [Lexicon, ...Lexicon[]] = [
  mysqlLexicon(SINGLE_QUOTED_WITH_ESCAPES, DOUBLE_QUOTED_WITH_ESCAPES),
  // ANSI_QUOTES.
  mysqlLexicon(SINGLE_QUOTED_WITH_ESCAPES, DOUBLE_QUOTED),
  // NO_BACKSLASH_ESCAPES.
  mysqlLexicon(SINGLE_QUOTED, DOUBLE_QUOTED),
];

/** PostgreSQL's comments nest, which a regular expression cannot follow. */
const NESTING_COMMENT: Matcher = {
  lastIndex: 0,
  exec(sql) {
    if (!sql.startsWith('/*', this.lastIndex)) return null;
    const rest = sql.slice(this.lastIndex);
    let depth = 0;
    for (const { 0: mark, index } of rest.matchAll(/\/\*|\*\//g)) {
      depth += mark === '/*' ? 1 : -1;
      if (depth === 0) return [rest.slice(0, index + mark.length)];
    }
    return null;
  },
};

/** A string goes on after a line break, and one that began as `E'…'` keeps its escapes there. */
const CONTINUATION = /(?:[ \t\f]|--[^\n\r]*(?=[\n\r]))*[\n\r](?:[ \t\n\r\f\v]|--[^\n\r]*[\n\r])*/;
const ESCAPED = SINGLE_QUOTED_WITH_ESCAPES.source;
const ESCAPE_STRING = new RegExp(`[eE]${ESCAPED}(?:${CONTINUATION.source}${ESCAPED})*`, 'y');
const DOLLAR_TAG = /\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$/y;

const postgresLexicon = (singleQuoted: RegExp): Lexicon => [
  ['space', SPACE],
  ['string', ESCAPE_STRING],
  ['unclosed', /[eE]'/y],
  ['word', /[A-Za-z_\u0080-\uffff][\w$\u0080-\uffff]*|\d+/y],
  ['quotedName', DOUBLE_QUOTED],
  // This is how knex spells the question mark of an operator.
  ['symbol', /\\\?/y],
  ['placeholder', PLACEHOLDER],
  ['otherParameter', /\$\d+/y],
  ['string', singleQuoted],
  ['string', new RegExp(`(${DOLLAR_TAG.source})[^]*?\\1`, 'y')],
  ['comment', /--[^\n\r]*/y],
  ['comment', NESTING_COMMENT],
  ['unclosed', /['"]|\/\*/y],
  ['unclosed', DOLLAR_TAG],
];

export const POSTGRES_LEXICONS: readonly [Lexicon, ...Lexicon[]] = [
  postgresLexicon(SINGLE_QUOTED),
  // With standard_conforming_strings off.
  postgresLexicon(SINGLE_QUOTED_WITH_ESCAPES),
];
