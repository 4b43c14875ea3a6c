/** One thing that lint has to say. */
export interface Finding {
  severity: 'error' | 'warning';
  rule: string;
  message: string;
  hint: string | null;
  file: string | null;
  /** Known for data files, and not for modules. */
  line: number | null;
  column: number | null;
  /** Such as `records[3].status`. */
  path: string;
}

const SUGGESTION = / (Did you mean [^?]*\?)/;

/** A finding. A suggestion in its message becomes its hint. */
export function finding(
  severity: Finding['severity'],
  rule: string,
  text: string,
  place: Partial<Finding>,
): Finding {
  const hint = SUGGESTION.exec(text)?.[1] ?? null;
  return {
    severity,
    rule,
    message: text.replace(SUGGESTION, ''),
    hint,
    file: null,
    line: null,
    column: null,
    path: '',
    ...place,
  };
}

/** The keys of a path such as `records[3].status`. */
export function splitPath(path: string): (string | number)[] {
  return [...path.matchAll(/\[(\d+)\]|[^.[\]]+/g)].map(([key, index]) =>
    index === undefined ? key : Number(index),
  );
}
