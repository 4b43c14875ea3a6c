/**
 * Finds the rows for which the database refuses a statement, without giving each row a statement of its own.
 * `tryPart` answers whether it has dealt with some rows. If not, it has written none of them, and is given each
 * half in turn. It must deal with a single row, or throw.
 */
export async function bisect<T>(
  rows: readonly T[],
  tryPart: (part: readonly T[]) => Promise<boolean>,
): Promise<void> {
  if (await tryPart(rows)) return;
  const half = rows.length >> 1;
  await bisect(rows.slice(0, half), tryPart);
  await bisect(rows.slice(half), tryPart);
}
