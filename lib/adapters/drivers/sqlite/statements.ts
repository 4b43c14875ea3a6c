// What a statement of SQLite's does. It only chooses how the statement is run: one that writes though it is not taken for
// a write is refused by the triggers.
import { SQLITE_LEXICONS } from '../../../db/dialects/lexicons.js';
import { asKeyword, isSignificant, tokenize } from '../../../db/dialects/tokens.js';

/** `define` changes the schema. So does `reshape`, in a way that our triggers would hinder or would not notice. */
export type Kind =
  | 'write'
  | 'begin'
  | 'commit'
  | 'release'
  | 'rollback'
  | 'savepoint'
  | 'rollbackTo'
  | 'define'
  | 'reshape'
  | 'other';

const KINDS = new Map<string, Kind>([
  ['insert', 'write'],
  ['replace', 'write'],
  ['update', 'write'],
  ['delete', 'write'],
  ['with', 'write'],
  ['begin', 'begin'],
  ['commit', 'commit'],
  ['end', 'commit'],
  ['release', 'release'],
  ['rollback', 'rollback'],
  ['savepoint', 'savepoint'],
  ['create', 'define'],
  ['drop', 'define'],
  ['attach', 'reshape'],
  ['alter', 'reshape'],
  ['detach', 'reshape'],
]);

const FIRST_WORD = /^(?:[\s;]|--[^\n]*(?:\n|$)|\/\*(?:[^*]|\*(?!\/))*\*\/)*(\w*)/;
const MAKES_TRIGGER = /^(explain (query plan )?)?create (temp |temporary )?trigger\b/;

const listWords = (sql: string): string[] =>
  tokenize(SQLITE_LEXICONS[0], sql).filter(isSignificant).map(asKeyword);

export function classify(sql: string): Kind {
  const kind = KINDS.get(FIRST_WORD.exec(sql)![1]!.toLowerCase()) ?? 'other';
  return kind === 'rollback' && listWords(sql).includes('to') ? 'rollbackTo' : kind;
}

/** Whether a statement or a definition settles a conflict by REPLACE. That is also a function, and a thing to do to a null. */
export function mayReplace(sql: string): boolean {
  if (!/replace/i.test(sql)) return false;
  const words = listWords(sql);
  return words.some(
    (word, i) =>
      word === 'replace' && words[i + 1] !== '(' && words.slice(0, i).slice(-3).join() !== 'null,on,conflict',
  );
}

/** The statements of a text. The semicolons inside a trigger end nothing, until one is followed by END. */
export function splitScript(script: string): string[] {
  const statements: string[] = [];
  let text = '';
  let words: string[] = [];
  for (const token of tokenize(SQLITE_LEXICONS[0], script)) {
    text += token.text;
    if (!isSignificant(token)) continue;
    words.push(asKeyword(token));
    if (words.at(-1) !== ';') continue;
    if (MAKES_TRIGGER.test(words.slice(0, 6).join(' ')) && words.slice(-3).join(' ') !== '; end ;') continue;
    statements.push(text);
    text = '';
    words = [];
  }
  return words.length > 0 ? [...statements, text] : statements;
}
