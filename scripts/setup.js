// Lets `npm test` and `npm start` work straight after a clone: installs what is missing, and builds what has changed.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const needed = ['.package-lock.json', ...Object.keys({ ...dependencies, ...devDependencies })];

if (needed.some((name) => !existsSync(`node_modules/${name}`)))
  execSync('npm ci --include=dev', { stdio: ['ignore', 2, 2] });
await import('./build.js');
