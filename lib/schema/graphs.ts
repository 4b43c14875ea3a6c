/** Some things, and all that can be reached from them. */
export function findReachable<T>(
  starts: Iterable<T>,
  listNext: (from: T) => Iterable<T> | undefined,
): Set<T> {
  const reached = new Set(starts);
  // A loop over a Set also visits what is added meanwhile.
  for (const from of reached) for (const next of listNext(from) ?? []) reached.add(next);
  return reached;
}

/** Puts each thing after those that it needs, and otherwise keeps their order. In a cycle, one has to come first. */
export function sortByNeeds<T extends object>(
  things: Iterable<T>,
  listNeeds: (thing: T) => readonly T[],
): T[] {
  const seen = new Set<T>();
  const sorted: T[] = [];
  // A chain may be too long for recursion.
  const path: { thing: T; next: number }[] = [];
  const visit = (thing: T): void => {
    if (!seen.has(thing)) path.push({ thing, next: 0 });
    seen.add(thing);
  };
  for (const start of things) {
    visit(start);
    while (path.length > 0) {
      const step = path.at(-1)!;
      const needed = listNeeds(step.thing)[step.next++];
      if (needed) visit(needed);
      else sorted.push(path.pop()!.thing);
    }
  }
  return sorted;
}
