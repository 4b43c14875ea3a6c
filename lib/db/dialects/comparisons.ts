// How each database sorts, compares and searches a column's values. Expressions that these are given are quoted already.
import { selectSqliteExactly } from './columns/sqlite.js';
import type { ColumnFacts } from './facts.js';

export interface Comparisons {
  /** What follows `asc` or `desc` to put null below every value. Absent where it is there by itself. */
  readonly nullsLowest?: Readonly<Record<'asc' | 'desc', string>>;
  /** Whether ORDER BY looks at only the start of a value of a `text` type, while `>` looks at all of it. */
  readonly sortsByPrefix: boolean;
  /**
   * Whether `a = ?` is better said as a range from a value to itself, for the rows that follow a key. Given the equality,
   * PostgreSQL may walk the key's index past every other `a`, and MariaDB may start at the far end of the ties.
   */
  readonly needsTiesAsRange: boolean;
  /** Where `is null` counts as such an equality: a test that means the same, and does not. */
  readonly nullAsRange?: (column: string) => string;
  /** A placeholder for a number that the column which it is compared with could not hold. */
  readonly anyNumber: string;
  /** Text that spells a number, as something that sorts as the number does. It may name `text` several times. */
  textAsNumber(text: string, isExact: boolean): string;
  /** Where other programs keep times as text: any spelling of one, as ISO text in UTC that lacks its Z. */
  readonly textAsInstant?: (text: string) => string;
  /** Selects a column's value in such a way that it is equal to the column when `fromPosition` has bound it. */
  selectPosition(expression: string, column: ColumnFacts): string;
  fromPosition(value: string | number, column: ColumnFacts): unknown;
  /** A test of some text against one parameter, which `pattern` makes. It pays no heed to a collation. */
  matches(text: string): string;
  /** The pattern of text that contains a run of characters, each of which is given as the ways to spell it. */
  pattern(characters: readonly (readonly string[])[]): string;
}

/** Only letters have several spellings, so nothing within brackets needs an escape. */
function toRegularExpression(characters: readonly (readonly string[])[]): string {
  const parts = characters.map((spellings) =>
    spellings.length > 1 ? `[${spellings.join('')}]` : spellings[0]!.replace(/[$()*+.?[\\\]^{|}]/, '\\$&'),
  );
  return parts.join('');
}

export const postgresComparisons: Comparisons = {
  nullsLowest: { asc: ' nulls first', desc: ' nulls last' },
  sortsByPrefix: false,
  needsTiesAsRange: true,
  anyNumber: 'cast(? as numeric)',
  textAsNumber: (text) => `cast(nullif(${text}, '') as numeric)`,
  // A cast of a time to text would follow the session's DateStyle.
  selectPosition: (expression, { type }) =>
    /^(date|timestamp)/.test(type) ? `(to_json(${expression}) #>> '{}')` : `(${expression})::text`,
  fromPosition: (value) => value,
  matches: (text) => `${text} collate "C" ~ ?`,
  pattern: toRegularExpression,
};

const MYSQL_NUMBER = /^(\w*int|decimal|double|float|bit)\b/;

export const mysqlComparisons: Comparisons = {
  sortsByPrefix: true,
  needsTiesAsRange: true,
  nullAsRange: (column) => `${column} is null or ${column} < null`,
  anyNumber: '?',
  textAsNumber: (text, isExact) => (isExact ? `cast(${text} as decimal(65,30))` : `(${text} + 0e0)`),
  selectPosition(expression, { type }) {
    // A FLOAT is shown with fewer digits than it has, and a BIT as bytes.
    const zero = type.startsWith('float') ? ' + 0e0' : MYSQL_NUMBER.test(type) ? ' + 0' : '';
    return `cast(${expression}${zero} as char character set utf8mb4)`;
  },
  // A quoted number would be compared as a float.
  fromPosition: (value, { type }) =>
    MYSQL_NUMBER.test(type) && /^-?\d+(\.\d+)?(e-?\d+)?$/.test(String(value))
      ? { toSqlString: () => String(value) }
      : value,
  matches: (text) => `${text} collate utf8mb4_bin regexp ?`,
  pattern: toRegularExpression,
};

/**
 * SQLite has no exact decimals, so this makes text that sorts as they do: the number of whole digits, and then the
 * digits. In a negative number each digit is swapped for a letter, in the opposite order.
 */
function toSortableDigits(text: string): string {
  const unsigned = `ltrim(${text}, '+-0')`;
  const size = `printf('%03d', instr(${unsigned} || '.', '.') - 1) || rtrim(replace(${unsigned}, '.', ''), '0')`;
  const reversed = [...'jihgfedcba'].reduce(
    (sql, letter, digit) => `replace(${sql}, '${digit}', '${letter}')`,
    size,
  );
  const sign = `substr(${text}, 1, 1)`;
  return `(case when ${sign} = '-' then '-' || ${reversed} || '~' else ${size} end)`;
}

export const sqliteComparisons: Comparisons = {
  sortsByPrefix: false,
  needsTiesAsRange: false,
  anyNumber: '?',
  textAsNumber: (text, isExact) => (isExact ? toSortableDigits(text) : `cast(${text} as real)`),
  // Our own spelling may have microseconds, which strftime would lose.
  textAsInstant: (text) =>
    `(case when ${text} like '____-__-__T__:__:__.___%Z' then rtrim(${text}, 'Z') else strftime('%Y-%m-%dT%H:%M:%f', ${text}) end)`,
  // A large integer is selected as text, which its column turns back into a number.
  selectPosition: selectSqliteExactly,
  fromPosition: (value) => value,
  // LIKE and lower() know the cases of ASCII alone.
  matches: (text) => `${text} glob ?`,
  pattern(characters) {
    const parts = characters.map((spellings) =>
      spellings.length > 1 || '*?['.includes(spellings[0]!) ? `[${spellings.join('')}]` : spellings[0]!,
    );
    return `*${parts.join('')}*`;
  },
};
