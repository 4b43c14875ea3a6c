const LANGUAGES = ['en', 'de', 'fr', 'es', 'it', 'nl', 'pt'];
const SHORTEST = 3;

let monthsByName: Map<string, number | undefined> | undefined;

/** Every start of a month's name, from three letters on. One that two months share, such as "jui", names neither. */
function indexNames(): Map<string, number | undefined> {
  const index = new Map<string, number | undefined>([
    ['mrz', 3],
    ['mrt', 3],
  ]);
  for (const language of LANGUAGES) {
    const formatter = new Intl.DateTimeFormat(language, { month: 'long', timeZone: 'UTC' });
    for (let month = 1; month <= 12; month++) {
      const name = formatter.format(Date.UTC(2000, month - 1)).toLowerCase();
      for (let length = SHORTEST; length <= name.length; length++) {
        const start = name.slice(0, length);
        index.set(start, index.has(start) && index.get(start) !== month ? undefined : month);
      }
    }
  }
  return index;
}

/** The number of the month that a name in lower case stands for, whole or cut short. */
export function findMonth(name: string): number | undefined {
  monthsByName ??= indexNames();
  return monthsByName.get(name);
}
