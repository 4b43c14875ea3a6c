// Loaded before a program, to report its peak memory as it exits.
import { existsSync, readFileSync, writeSync } from 'node:fs';

const STATUS = '/proc/self/status';

/** On Linux, maxRSS is never less than what the parent process held when it started this one. */
function readPeakKilobytes() {
  if (!existsSync(STATUS)) return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, 'utf8'))[1]);
}

process.on('exit', () => writeSync(3, String(readPeakKilobytes() / 1024)));
