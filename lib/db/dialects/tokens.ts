// Splits SQL into tokens. That is enough to tell where a piece of it ends, and which tables it names.

export type TokenKind =
  | 'space'
  | 'comment'
  | 'string'
  | 'word'
  | 'quotedName'
  | 'placeholder'
  | 'symbol'
  /** A parameter that is not a plain `?`, and that would take one of the values of those that are. */
  | 'otherParameter'
  /** A comment whose text the server runs. */
  | 'executableComment'
  /** The start of a string, a quoted name or a comment that never ends. */
  | 'unclosed';

export interface Token {
  readonly kind: TokenKind;
  readonly text: string;
}

/** Finds a token that starts at a position. A sticky regular expression is one. */
export interface Matcher {
  lastIndex: number;
  exec(sql: string): readonly string[] | null;
}

/** A database's kinds of token, in the order in which to try them. A character that starts none is a symbol. */
export type Lexicon = readonly (readonly [TokenKind, Matcher])[];

export function tokenize(lexicon: Lexicon, sql: string): Token[] {
  const tokens: Token[] = [];
  for (let position = 0; position < sql.length;) {
    const token = readToken(lexicon, sql, position);
    tokens.push(token);
    position += token.text.length;
  }
  return tokens;
}

function readToken(lexicon: Lexicon, sql: string, position: number): Token {
  for (const [kind, matcher] of lexicon) {
    matcher.lastIndex = position;
    const text = matcher.exec(sql)?.[0];
    if (text) return { kind, text };
  }
  return { kind: 'symbol', text: sql[position]! };
}

/** Whether a token is more than space or a comment. */
export const isSignificant = ({ kind }: Token): boolean => kind !== 'space' && kind !== 'comment';

/** A bare word in lower case, or a symbol. Any other token, which cannot be a keyword, gives empty text. */
export function asKeyword(token: Token | undefined): string {
  return token?.kind === 'word' || token?.kind === 'symbol' ? token.text.toLowerCase() : '';
}

/** The name that a word or a quoted name spells. */
export function asName(token: Token | undefined): string | undefined {
  if (token?.kind === 'word') return token.text;
  if (token?.kind !== 'quotedName') return undefined;
  const closer = token.text.at(-1)!;
  return token.text.slice(1, -1).replaceAll(closer + closer, closer);
}
