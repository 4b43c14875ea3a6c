// On MySQL many statements commit, and no trigger can stop that. So only those that are known not to are captured.

const WRITES = ['insert', 'update', 'delete', 'replace'];
const READS = [
  'select',
  'with',
  'values',
  'table',
  '(',
  'do',
  'show',
  'explain',
  'describe',
  'desc',
  'release',
];
/** A SET with one of these may commit. */
const SPECIAL_SETTINGS = ['autocommit', 'password', 'statement', 'role'];

export function classifyForMysql(
  words: readonly string[],
): 'read' | 'write' | 'script' | 'begin' | 'commit' | 'rollback' | 'savepoint' | 'rollbackTo' {
  const [first = '', second] = words;
  if (WRITES.includes(first) || (first === 'load' && (second === 'data' || second === 'xml'))) return 'write';
  if (READS.includes(first)) return 'read';
  if (first === 'set') return words.some((word) => SPECIAL_SETTINGS.includes(word)) ? 'script' : 'read';
  if (first === 'begin') return second === 'not' ? 'script' : 'begin';
  if (first === 'start' && second === 'transaction') return 'begin';
  if (first === 'savepoint' || first === 'commit') return first;
  if (first === 'rollback') return words.includes('to') ? 'rollbackTo' : 'rollback';
  return 'script';
}
