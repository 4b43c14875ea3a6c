// Lets `npm test` and `npm start` work straight after a clone: installs if need be, and builds what has changed.
import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
const run = (command) => execSync(command, { stdio: ['ignore', 2, 2] });

if (changedAt('node_modules/.package-lock.json') === 0) run('npm ci --include=dev');
else if (changedAt('node_modules/.package-lock.json') + 60_000 < changedAt('package-lock.json'))
  run('npm install --include=dev');

const built = changedAt('dist/cli/main.js');
if (['lib', 'cli'].flatMap(filesIn).some((file) => changedAt(file) > built)) run('npm run build');
