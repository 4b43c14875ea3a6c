/** Finds out whether a statement may have written some row twice. A million keys themselves would take too much memory. */
export class RepeatedKeys {
  private readonly hashes: number[] = [];

  add(key: string): void {
    this.hashes.push(hash(key));
  }

  mayHaveAny(): boolean {
    if (this.hashes.length < 2) return false;
    const sorted = Float64Array.from(this.hashes).sort();
    return sorted.some((each, i) => each === sorted[i + 1]);
  }
}

/** It has 53 bits, so that two keys rarely share one. If they do, their statement only takes longer. */
function hash(text: string): number {
  let high = 1;
  let low = 1;
  for (let i = 0; i < text.length; i++) {
    high = Math.imul(high ^ (high >>> 15) ^ text.charCodeAt(i), 0x2c1b3c6d);
    low = Math.imul(low ^ (low >>> 13) ^ text.charCodeAt(i), 0x297a2d39);
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}
