#!/usr/bin/env node
import { run } from './program.js';

// A reader such as `head` may close the pipe early.
process.stdout.on('error', () => undefined);
const code = await run(process.argv.slice(2));
// A config may have opened connections of its own, which would keep the process alive.
process.stdout.write('', () => process.exit(code));
