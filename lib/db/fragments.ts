// A caller's own SQL goes into our statements, where it must stay in the place that it was given.
import type { Syntax } from './dialects/dialect.js';
import { asKeyword, isSignificant, tokenize, type Token } from './dialects/tokens.js';

/** A piece of SQL, with a value for each `?`. */
export interface Fragment {
  readonly sql: string;
  readonly bindings: readonly unknown[];
}

/** Makes the error for a fault, which completes a sentence that starts with what the fragment is. */
export type Refuse = (fault: string) => Error;

type Reader = Pick<Syntax, 'lexicons'>;

const CLOSERS = new Map([
  ['(', ')'],
  ['[', ']'],
]);

/** The SQL of one column's value. It is in parentheses, unless it is a lone `?` or `default`. */
export function confineValue(dialect: Reader, fragment: Fragment, refuse: Refuse): string {
  const tokens = scan(dialect, fragment, false, refuse);
  const [first, second] = tokens.filter(isSignificant);
  const lone = second ? undefined : first;
  if (lone?.kind === 'placeholder') return '?';
  if (asKeyword(lone) === 'default') return 'default';
  return `(${toText(tokens)})`;
}

/** The SQL of a condition, which the parentheses that it is given will hold. */
export function confineCondition(dialect: Reader, fragment: Fragment, refuse: Refuse): string {
  return toText(scan(dialect, fragment, false, refuse));
}

/** The SQL of a list of columns or of a whole SELECT, to which more can be added. */
export function confineList(dialect: Reader, fragment: Fragment, refuse: Refuse): string {
  return toText(scan(dialect, fragment, true, refuse));
}

function scan({ lexicons }: Reader, { sql, bindings }: Fragment, isList: boolean, refuse: Refuse): Token[] {
  const [usual, ...others] = lexicons;
  const tokens = tokenize(usual, sql);
  const fault = findBadToken(tokens) ?? findWayOut(tokens, isList) ?? findMiscount(tokens, bindings);
  if (fault) throw refuse(fault);

  // A server's settings can change where a string with a backslash ends.
  for (const lexicon of sql.includes('\\') ? others : []) {
    const reread = tokenize(lexicon, sql);
    const wouldFail = reread.some(({ kind }) => kind === 'unclosed');
    if (!wouldFail && (findBadToken(reread) ?? findWayOut(reread, true))) {
      throw refuse("has a string whose end depends on the server's settings. Bind it as a value.");
    }
  }
  return tokens;
}

function findBadToken(tokens: readonly Token[]): string | undefined {
  for (const { kind, text } of tokens) {
    if (kind === 'unclosed') return `opens ${text} and does not close it.`;
    if (kind === 'executableComment') return 'has a comment that the server would run.';
    if (kind === 'otherParameter') return `has the parameter ${text}. Use a ? and a binding.`;
  }
  return tokens.some(isSignificant) ? undefined : 'is empty.';
}

/** Finds what would let a fragment reach the SQL around it. */
function findWayOut(tokens: readonly Token[], isList: boolean): string | undefined {
  const awaited: string[] = [];
  for (const { kind, text } of tokens) {
    if (kind !== 'symbol') continue;
    const closer = CLOSERS.get(text);
    if (closer) awaited.push(closer);
    if ((text === ')' || text === ']') && awaited.pop() !== text)
      return `has a ${text} that it did not open.`;
    if (text === ';') return 'has a semicolon.';
    if (text === ',' && awaited.length === 0 && !isList) return 'is more than one expression.';
  }
  return awaited.length > 0 ? `lacks a closing ${awaited.at(-1)}.` : undefined;
}

/** With a placeholder too many or too few, the values that follow would go to the wrong columns. */
function findMiscount(tokens: readonly Token[], bindings: readonly unknown[]): string | undefined {
  const count = tokens.filter(({ kind }) => kind === 'placeholder').length;
  if (count === bindings.length) return undefined;
  return 'does not have one binding for each ? outside its strings and comments.';
}

function toText(tokens: readonly Token[]): string {
  // Some drivers take a question mark for a placeholder even in a comment.
  const pieces = tokens.map(({ kind, text }) => (kind === 'comment' ? text.replaceAll('?', ' ') : text));
  // A comment that runs to the end of its line would take in whatever is put after it.
  if (tokens.at(-1)?.kind === 'comment') pieces.push('\n');
  return pieces.join('');
}
