import { EVENT_ID, getScalarValue, SCALAR_STYLE, type Event } from 'js-yaml';
import { listPrefixes } from './json-positions.js';
import type { Path } from './json-stream.js';
import type { Position } from './source.js';
import { parseYamlEvents } from './yaml-events.js';

/** Where a node starts, with its quote or its star. It is negative for one that is left empty. */
function findOffset(event: Event): number {
  if (event.type === EVENT_ID.ALIAS) return event.anchorStart - 1;
  if (event.type !== EVENT_ID.SCALAR) return 'start' in event ? event.start : -1;
  const isQuoted = event.style === SCALAR_STYLE.SINGLE_QUOTED || event.style === SCALAR_STYLE.DOUBLE_QUOTED;
  return event.valueStart - (isQuoted ? 1 : 0);
}

/** The offset of each of the wanted paths. They are given as JSON, and include those around them. */
function findStarts(text: string, wanted: ReadonlySet<string>): Map<string, number> {
  const events = parseYamlEvents(text);
  const starts = new Map<string, number>();
  // The first event opens the document.
  let next = 1;

  /** Goes through the next node. It has no path if nothing in it is wanted. */
  const visit = (path: Path | undefined, keyOffset?: number): void => {
    const event = events[next++]!;
    const isWanted = path !== undefined && wanted.has(JSON.stringify(path));
    const offset = keyOffset ?? findOffset(event);
    if (isWanted && offset >= 0) starts.set(JSON.stringify(path), offset);
    if (event.type !== EVENT_ID.SEQUENCE && event.type !== EVENT_ID.MAPPING) return;
    for (let index = 0; events[next]!.type !== EVENT_ID.POP; index++) {
      if (event.type === EVENT_ID.SEQUENCE) {
        visit(isWanted ? [...path, index] : undefined);
        continue;
      }
      const key = events[next]!;
      visit(undefined);
      const hasPath = isWanted && key.type === EVENT_ID.SCALAR;
      visit(hasPath ? [...path, getScalarValue(text, key)] : undefined, findOffset(key));
    }
    next++;
  };
  visit([]);
  return starts;
}

function toPositions(text: string, offsets: Iterable<number>): Map<number, Position> {
  const positions = new Map<number, Position>();
  const lineBreaks = text.matchAll(/\r\n?|\n/g);
  let lineBreak = lineBreaks.next().value;
  let line = 1;
  let lineStart = 0;
  for (const offset of [...offsets].sort((a, b) => a - b)) {
    while (lineBreak && lineBreak.index < offset) {
      line++;
      lineStart = lineBreak.index + lineBreak[0].length;
      lineBreak = lineBreaks.next().value;
    }
    positions.set(offset, { line, column: offset - lineStart + 1 });
  }
  return positions;
}

/** Where each path starts in valid YAML, or else the nearest thing around it. */
export function locateInYaml(text: string, paths: readonly Path[]): Position[] {
  const prefixes = paths.map(listPrefixes);
  const starts = findStarts(text, new Set(prefixes.flat()));
  const offsets = prefixes.map(
    (keys) => keys.map((key) => starts.get(key)).findLast((offset) => offset !== undefined) ?? 0,
  );
  const positions = toPositions(text, offsets);
  return offsets.map((offset) => positions.get(offset)!);
}
