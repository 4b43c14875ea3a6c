import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
export const CLI = path('../../dist/cli/main.js');

/** Runs a program, and gives its JSON, its seconds and its peak memory. */
export function measured(cwd, ...args) {
  const start = performance.now();
  const { output } = spawnSync(process.execPath, ['--import', path('./peak-memory.js'), ...args], {
    cwd,
    stdio: ['ignore', 'pipe', 'inherit', 'pipe'],
    maxBuffer: 1e9,
  });
  return {
    result: JSON.parse(output[1]),
    seconds: (performance.now() - start) / 1000,
    megabytes: Number(output[3]),
  };
}
