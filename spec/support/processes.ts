import { execFile, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { tempPath } from './databases.js';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));
export const CLI = join(ROOT, 'dist/cli/main.js');

/** Another process with its own engine. `call` runs one of that engine's methods there. */
export async function remoteEngine(config, objects, lifecycles) {
  const child = fork(
    join(ROOT, 'spec/support/remote-engine.js'),
    [JSON.stringify({ config, objects, lifecycles })],
    {
      execArgv: [],
    },
  );
  await once(child, 'message');
  const ask = async (request) => {
    child.send(request);
    const [{ result, error }] = await once(child, 'message');
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  };
  return {
    call: (method, ...args) => ask({ method, args }),
    /** The same inside `engine.transaction`, where a deadlock is not tried again. */
    callInTransaction: (method, ...args) => ask({ method, args, inTransaction: true }),
    async stop() {
      child.disconnect();
      await once(child, 'exit');
    },
  };
}

/** Runs a program to its end, whatever its exit code. */
export function run(file, args, options = {}) {
  return new Promise((resolve) => {
    execFile(file, args, { cwd: ROOT, maxBuffer: 1e8, ...options }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/** Runs the built CLI. */
export const writegate = (args, options) => run(process.execPath, [CLI, ...args], options);

/** A new folder that holds these files. */
export function folder(files = {}) {
  const root = tempPath();
  mkdirSync(root);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

/** Starts a program that serves, and gives its URL once it has printed that. */
export async function serving(args, options = {}) {
  const child = spawn(process.execPath, args, {
    cwd: ROOT,
    ...options,
    env: { ...process.env, PORT: '0', ...options.env },
  });
  const exited = once(child, 'exit');
  let output = '';
  const url = await new Promise((resolve, reject) => {
    child.stderr.on('data', (text) => (output += text));
    child.stdout.on('data', (text) => {
      const found = /http:\/\/[\d.]+:\d+/.exec((output += text));
      if (found) resolve(found[0]);
    });
    exited.then(() => reject(new Error(output)));
  });
  return { url, output: () => output, stop: async () => (child.kill('SIGTERM'), (await exited)[0]) };
}
