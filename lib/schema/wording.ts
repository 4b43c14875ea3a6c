const LONGEST_SHOWN = 60;
const MOST_LISTED = 12;

/** A value as a message shows it: quoted if text, and never long. */
export function show(value: unknown): string {
  if (typeof value === 'string') {
    return JSON.stringify(value.length > LONGEST_SHOWN ? `${value.slice(0, LONGEST_SHOWN)}…` : value);
  }
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'an invalid Date' : 'a Date';
  return Array.isArray(value) ? 'a list' : 'an object';
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Names for a message, cut short when there are many. */
export function formatList(names: readonly string[]): string {
  if (names.length === 0) return 'none';
  const more = names.length - MOST_LISTED;
  return names.slice(0, MOST_LISTED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** The known name that `word` is most likely a misspelling of. */
export function closest(word: string, known: Iterable<string>): string | undefined {
  const typed = word.trim().toLowerCase();
  let best: string | undefined;
  let limit = Math.min(3, Math.max(1, Math.floor(typed.length / 3)));
  for (const name of known) {
    if (Math.abs(name.length - typed.length) > limit) continue;
    const edits = distance(typed, name.toLowerCase());
    if (edits > limit) continue;
    best = name;
    limit = edits - 1;
  }
  return best;
}

/** ` Did you mean "x"?`, or nothing when no known name is close. */
export function didYouMean(word: unknown, known: Iterable<string>): string {
  const name = typeof word === 'string' ? closest(word, known) : undefined;
  return name === undefined ? '' : ` Did you mean ${show(name)}?`;
}

/** Edit distance, where swapping two neighbours is one edit. */
function distance(a: string, b: string): number {
  let twoBack: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const replace = above[j - 1]! + (a[i - 1] === b[j - 1] ? 0 : 1);
      row[j] = Math.min(above[j]! + 1, row[j - 1]! + 1, replace, swap ? twoBack[j - 2]! + 1 : Infinity);
    }
    twoBack = above;
    above = row;
  }
  return above[b.length]!;
}
