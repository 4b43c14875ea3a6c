import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { folder, ROOT, run } from '../processes.js';
import { generatePrisma } from './prisma.js';

/** A user's project, in which the built package and every layer are installed, and Prisma's client is in `generated/`. */
export function appFolder(manifest = {}, provider = undefined) {
  const outer = folder({ 'app/package.json': JSON.stringify({ type: 'module', ...manifest }) });
  const app = join(outer, 'app');
  mkdirSync(join(app, 'node_modules'));
  symlinkSync(join(ROOT, 'node_modules'), join(outer, 'node_modules'));
  symlinkSync(ROOT, join(app, 'node_modules/writegate'));
  symlinkSync(generatePrisma(provider), join(app, 'generated'));
  return app;
}

/** Runs TypeScript in such a project, with this URL as its `DATABASE_URL`. */
export function runInApp(app, source, url) {
  writeFileSync(join(app, 'main.ts'), source);
  return run(process.execPath, ['--import=tsx', 'main.ts'], {
    cwd: app,
    env: { ...process.env, DATABASE_URL: url },
  });
}
