const CHARACTERS_OF_A_VALUE = 8;

/** About how many characters a value takes as JSON. It stops counting at `most`, so a value may refer to itself. */
export function estimateSize(value: unknown, most: number): number {
  let size = 0;
  const left = [value];
  while (left.length > 0 && size < most) {
    const next = left.pop();
    size += CHARACTERS_OF_A_VALUE;
    if (typeof next === 'string') size += next.length;
    else if (Array.isArray(next)) for (const item of next) left.push(item);
    else if (ArrayBuffer.isView(next)) size += next.byteLength;
    else if (typeof next === 'object' && next !== null) {
      for (const key in next) {
        size += key.length;
        left.push((next as Record<string, unknown>)[key]);
      }
    }
  }
  return size;
}
