import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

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
