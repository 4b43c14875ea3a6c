import type { Common } from './options.js';

/** Text without the control characters by which data could drive the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');

/** Prints a result as JSON, or as the lines that `text` gives. */
export function print(
  { format }: Pick<Common, 'format'>,
  result: unknown,
  text: () => readonly string[],
): void {
  console.log(format === 'json' ? JSON.stringify(result, null, 2) : printable(text().join('\n')));
}

/** Lines whose cells line up. */
export function table(rows: readonly (readonly (string | number)[])[]): string[] {
  const widths = (rows[0] ?? []).map((_, i) => Math.max(...rows.map((row) => String(row[i]).length)));
  return rows.map((row) =>
    row
      .map((cell, i) => String(cell).padEnd(widths[i]!))
      .join('  ')
      .trimEnd(),
  );
}

/** Shows a line on a terminal, in place of the one before. With no text, it clears it. */
export function progress(text = ''): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

export function warn(message: string): void {
  progress();
  console.error(`writegate: ${printable(message)}`);
}

/** Aborts when the process is first asked to stop. A second request stops it at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => (controller.signal.aborted ? process.exit(130) : controller.abort());
  process.on('SIGINT', stop).on('SIGTERM', stop);
  return controller.signal;
}
