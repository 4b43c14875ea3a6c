const MOST_PARAMS = 30_000;
/** Keeps a statement well under MySQL's packet size. */
const MOST_CHARACTERS = 1_000_000;

/** The rows of one statement. */
export interface Chunk {
  readonly params: readonly unknown[];
  readonly rows: number;
  /** Whether it has as many rows as any chunk can, so that its statement is likely to be run again. */
  readonly isFull: boolean;
}

/** Splits rows of `width` values, given one after another, into what one statement can carry. */
export function splitIntoChunks(params: readonly unknown[], width: number, mostRows: number): Chunk[] {
  const chunks: Chunk[] = [];
  const full = Math.min(mostRows, Math.floor(MOST_PARAMS / width));
  for (let start = 0, end = 0; start < params.length; start = end) {
    let rows = 0;
    for (let characters = 0; rows < full && end < params.length && characters < MOST_CHARACTERS; rows++) {
      for (const stop = end + width; end < stop; end++) {
        const value = params[end];
        if (typeof value === 'string') characters += value.length;
      }
    }
    const isAll = rows * width === params.length;
    chunks.push({ params: isAll ? params : params.slice(start, end), rows, isFull: rows === full });
  }
  return chunks;
}

/** How many rows of a batch are judged and written at a time. */
export const PAGE_SIZE = 2000;

export function* inPages<T>(items: readonly T[], size = PAGE_SIZE): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
