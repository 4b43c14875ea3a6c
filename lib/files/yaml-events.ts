import { parseEvents, YAMLException, type Event } from 'js-yaml';
import { DEEPEST } from './load-size.js';

/** The parser counts a scalar as a level, and the document as another. */
const OPTIONS = { maxDepth: DEEPEST + 2 };
/** The place before a bracket that starts a line, unless that line is the first of a block scalar and sets its indent. */
const BEFORE_CLOSING_BRACKET = /(?=[\]}])(?<=^ *)(?<!\s[|>][-+]?(?: +#.*)?\s+)/gm;
const OFFSETS = [
  'start',
  'valueStart',
  'valueEnd',
  'anchorStart',
  'anchorEnd',
  'tagStart',
  'tagEnd',
] as const;

/** How many of some ascending numbers are less than a value. */
function countBelow(numbers: readonly number[], value: number): number {
  let low = 0;
  let high = numbers.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (numbers[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * People close a list or a map under its key, as in JSON, and most parsers take that. This one wants the bracket
 * further in, so it is given a copy with a space before each. The events are then pointed back at the real text.
 */
function parseWithBracketsIndented(text: string): Event[] {
  const addedSpaces: number[] = [];
  const copy = text.replace(BEFORE_CLOSING_BRACKET, (_, offset: number) => {
    addedSpaces.push(offset + addedSpaces.length);
    return ' ';
  });
  const events = parseEvents(copy, OPTIONS);
  for (const event of events as Partial<Record<(typeof OFFSETS)[number], number>>[]) {
    for (const key of OFFSETS) {
      const offset = event[key];
      if (offset !== undefined) event[key] = offset - countBelow(addedSpaces, offset);
    }
  }
  return events;
}

/** The nodes of YAML text, in order, each as offsets into it. */
export function parseYamlEvents(text: string): Event[] {
  try {
    return parseEvents(text, OPTIONS);
  } catch (error) {
    const isAtBracket =
      error instanceof YAMLException && /[\]}]/.test(text[error.mark?.position ?? -1] ?? '');
    if (!isAtBracket) throw error;
    return parseWithBracketsIndented(text);
  }
}
