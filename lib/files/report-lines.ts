/** Tells the lines that reports and database clients print around their rows, by their words alone. */

const anyOf = (...patterns: RegExp[]): RegExp =>
  new RegExp(`^(?:${patterns.map(({ source }) => source).join('|')})$`, 'iu');

/** These are never a record's name, even in a file of one column. */
const COUNT_OR_PAGE = anyOf(
  /\([\d,.]+ (?:rows?|row\(s\)|records?|zeilen?|lignes?|filas?)(?: \p{L}+)?\)/u,
  /(?:[\d,.]+|no) (?:rows?|row\(s\)|records?|record\(s\)) (?:selected|affected|returned|exported|found|in set)\b.{0,20}/,
  /[-([ ]*(?:page|seite|página|pagina):? \d+ ?(?:of|von|sur|de|di|van|\/) ?\d+[-)\] ]*/,
  /[-*= ]*end of (?:report|file|data|export|list)[-*=. ]*/,
);

/** A record could be called one of these, so they count only where the rest of the row is empty. */
const NOTICE = anyOf(
  /[\d,.]+ (?:rows?|records?)\.?/,
  /(?:page|seite|página|pagina):? \d+|- \d+ -|\(?continued(?: on next page)?\)/,
  /(?:report |data )?(?:generated|exported|printed|prepared|downloaded|extracted)(?: (?:by|on|at|from))?(?::| \d).*/,
  /(?:report |data )?(?:generated|exported|printed|downloaded|extracted) (?:by|on|at|from) .*(?:\d|day).*/,
  /(?:completion time|elapsed|run (?:by|on|at|date)|report date|filtered by|filters?|sorted by|source|notes?):.*/,
  /(?:time:|as of) \d.*/,
  /(?:©|copyright (?:©|\(c\)|\d{4})).*|.*all rights reserved\.?/,
  /confidential(?: information)?(?: ?[-–—:,.].*)?|(?:for )?internal use only\.?|do not distribute\.?/,
);

const TOTAL = anyOf(
  /(?:grand|sub|page|report|running|overall)[ -]?totals?(?:(?: for | ?[:(]| \d).*)?/,
  /totals?(?: (?:rows|records|count))?(?: ?: ?| \(| (?=\d))[^\p{L}]*(?:\d \p{L}+\)?)?/u,
  /totals? \p{L}+: ?\d[^\p{L}]*/u,
  /(?:record|row) count:? ?\d*/,
  /(?:gesamtsumme|gesamtergebnis|zwischensumme|sous-total|total général|total general):?/,
);

/** These may be names, such as that of the company Total, so they count only beside figures. */
const MAY_BE_TOTAL = anyOf(
  /(?:totals?|sum|count|average|avg|summe|gesamt|totale|totaal|итого|合計|合计):?/,
  /totals? (?:\(.+\)|for .+|rows|records|count|amount)/,
);
const GROUP_TOTAL = /^(?:(?:sub-?)?total[ :-]+(.+)|(.+?)[ :-]+(?:sub-?)?total:?)$/i;
const FIGURE = /^(?:[A-Z]{3} )?[-−+(\p{Sc} ]*\d[\d.,:'\s]*(?:[%)\p{Sc}-]|[A-Z]{3}|rows|records|items)?$/u;

export const LONGEST_LABEL = 200;

/** Every label of a total has one of these in it. Looking for them first keeps ordinary rows quick. */
export const TOTAL_HINT = /tota|sum|count|average|avg|gesamt|итого|合/i;

/** What is known of a row that may be one of totals. */
export interface TotalsCandidate {
  /** Its cells that are not empty. */
  readonly texts: readonly string[];
  /** The cells of the record above, among which a subtotal's group is named. */
  readonly above: readonly string[];
  /** Whether it has an empty cell or a number field, and so is not just a name with its codes. */
  readonly mayHoldSums: boolean;
}

/** Whether a text is such as `North Total`, where North is one of the groups. */
function isGroupTotal(text: string, groups: readonly string[]): boolean {
  const [, after, before] = GROUP_TOTAL.exec(text) ?? [];
  const group = after ?? before;
  return group !== undefined && groups.includes(group);
}

/** Whether a text may be the label of a total, either of all rows or of one of the groups. */
export function isTotalLabel(text: string, groups: readonly string[]): boolean {
  if (text.length > LONGEST_LABEL) return false;
  return TOTAL.test(text) || MAY_BE_TOTAL.test(text) || isGroupTotal(text, groups);
}

export function isTotals({ texts, above, mayHoldSums }: TotalsCandidate): boolean {
  const isLabel = (text: string): boolean => isTotalLabel(text, above);
  const words = texts.filter((text) => !FIGURE.test(text) && !/^[-–—]+$/.test(text));
  // A figure before the label is an id, unless it is the group of the row above, such as a year.
  const startsWithId = words[0] !== texts[0] && texts[0] !== above[0];
  if (words.length === 0 || startsWithId || !words.every((text) => isLabel(text) || above.includes(text)))
    return false;
  if (words.some((text) => TOTAL.test(text))) return mayHoldSums || texts.length === 1;
  // Total beside a group's name may be a company in that region, but North Total beside North is the group's.
  const isLabelled = words.every(isLabel) || words.some((text) => isGroupTotal(text, words));
  return mayHoldSums && words.length < texts.length && isLabelled;
}

export const isCountOrPage = (text: string): boolean => COUNT_OR_PAGE.test(text);

export const isNotice = (text: string): boolean => COUNT_OR_PAGE.test(text) || NOTICE.test(text);

/** Whether cells only draw a line, as `----,----` and `+----+` do. */
export function isRuleLine(texts: readonly string[]): boolean {
  return texts.every((text) => /^[-=_*+:|─┼ ]+$/.test(text)) && texts.some((text) => /[-=_*─]{3}/.test(text));
}
