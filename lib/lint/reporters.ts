import { plural } from '../schema/wording.js';
import type { Finding } from './finding.js';

const sentence = ({ message, hint }: Finding): string => (hint === null ? message : `${message} ${hint}`);

function text(findings: readonly Finding[]): string {
  if (findings.length === 0) return 'No problems.';
  const lines = findings.map((found) => {
    const { file, line, column, path, severity, rule } = found;
    const place = line === null ? [file, path].filter(Boolean).join(' ') : `${file}:${line}:${column}`;
    return `${place}  ${severity}  ${sentence(found)}  (${rule})`;
  });
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  return [
    ...lines,
    '',
    `${plural(findings.length, 'problem')} (${plural(errors, 'error')}, ${plural(findings.length - errors, 'warning')})`,
  ].join('\n');
}

/** A workflow command, which GitHub shows on a pull request. A property that is null is left out. */
export function annotate(
  level: Finding['severity'] | 'notice',
  properties: Record<string, string | number | null>,
  message: string,
): string {
  const escape = (value: string | number, special: RegExp): string =>
    String(value).replace(special, encodeURIComponent);
  const given = Object.entries(properties).flatMap(([name, value]) =>
    value === null ? [] : [`${name}=${escape(value, /[%\r\n:,]/g)}`],
  );
  return `::${level} ${given.join(',')}::${escape(message, /[%\r\n]/g)}`;
}

function github(findings: readonly Finding[]): string {
  return findings
    .map((found) => {
      const { file, line, column, path, rule, severity } = found;
      const message = line === null && path ? `${path}: ${sentence(found)}` : sentence(found);
      return annotate(severity, { file, line, col: column, title: rule }, message);
    })
    .join('\n');
}

export const REPORTERS = {
  text,
  github,
  json: (findings: readonly Finding[]): string => JSON.stringify({ findings }, null, 2),
};
