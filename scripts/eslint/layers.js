import { relative } from 'node:path';
import { importRule } from './imports.js';

/** A layer and all that lie below it. */
function listReachable(layers, layer) {
  const below = (layers[layer] ?? []).flatMap((name) => listReachable(layers, name));
  return [...new Set([layer, ...below])];
}

/** Its option maps each folder or file of lib/ to those that it may import. */
export const layers = importRule(({ filename, cwd, options }, target) => {
  const [table] = options;
  const pathInLib = (file) => relative(`${cwd}/lib`, file).replaceAll('\\', '/');
  const [layer] = pathInLib(filename).split('/');
  if (!Object.hasOwn(table, layer)) return `lib/${layer} is not among the layers in eslint.config.js.`;

  const allowed = listReachable(table, layer);
  const imported = pathInLib(target);
  if (allowed.some((name) => imported === name || imported.startsWith(`${name}/`))) return undefined;
  return `lib/${layer} may import only: ${allowed.join(', ')}.`;
});
