import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from './processes.js';

const onPath = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
  process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
);

/** The browser's path, if this machine has one. */
export const chromium = process.env.WRITEGATE_TEST_CHROMIUM ?? onPath.find((path) => existsSync(path));

export async function launch() {
  const args = [
    '--disable-gpu',
    '--disable-quic',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
  ];
  return (await import('playwright-core')).chromium.launch({ executablePath: chromium, args });
}

/** Runs a script in the page, bundled as an application would bundle it. */
export async function runInPage(page, contents) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: ROOT, loader: 'jsx' },
    tsconfigRaw: {},
    jsx: 'automatic',
    bundle: true,
    write: false,
  });
  await page.evaluate(outputFiles[0].text);
}
