import type { Finding } from './finding.js';

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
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
    `${counted(findings.length, 'problem')} (${counted(errors, 'error')}, ${counted(findings.length - errors, 'warning')})`,
  ].join('\n');
}

/** Workflow commands, which GitHub shows beside the lines of a pull request. */
function github(findings: readonly Finding[]): string {
  const escape = (value: string | number, special: RegExp): string =>
    String(value).replace(special, encodeURIComponent);
  return findings
    .map((found) => {
      const properties = Object.entries({
        file: found.file,
        line: found.line,
        col: found.column,
        title: found.rule,
      });
      const given = properties.flatMap(([name, value]) =>
        value === null ? [] : [`${name}=${escape(value, /[%\r\n:,]/g)}`],
      );
      const message =
        found.line === null && found.path ? `${found.path}: ${sentence(found)}` : sentence(found);
      return `::${found.severity} ${given.join(',')}::${escape(message, /[%\r\n]/g)}`;
    })
    .join('\n');
}

export const REPORTERS = {
  text,
  github,
  json: (findings: readonly Finding[]): string => JSON.stringify({ findings }, null, 2),
};
