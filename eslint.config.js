import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

// What each folder of lib/ may import, besides what those folders may import.
const LAYERS = {
  schema: [],
  rules: ['schema'],
  store: ['schema'],
  write: ['rules', 'store'],
  files: ['schema'],
  load: ['write', 'files'],
  runs: ['write'],
  lifecycle: ['runs'],
  workflow: ['runs'],
  lint: ['rules', 'files'],
  http: ['engine.js', 'load', 'lifecycle', 'workflow'],
  react: ['rules'],
  console: ['react'],
};
const RUN_IN_A_BROWSER = ['schema', 'rules', 'react', 'console'];

const reach = (layer) => [layer, ...(LAYERS[layer] ?? []).flatMap(reach)];

function importsOf(layer) {
  const allowed = reach(layer);
  const barred = [...Object.keys(LAYERS), 'engine.js', 'core.js', 'config.js'].filter(
    (name) => !allowed.includes(name),
  );
  const patterns = [
    {
      regex: `^(\\.\\./)+(${barred.join('|')})(/(?!wire\\.js$)|$)`,
      message: `lib/${layer} may import only: ${[...new Set(allowed)].join(', ')}.`,
    },
  ];
  if (RUN_IN_A_BROWSER.includes(layer)) {
    patterns.push({ regex: '^(node:|knex$)', message: `lib/${layer} must run in a browser.` });
  }
  return { files: [`lib/${layer}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

export default defineConfig(
  { ignores: ['dist', 'bench/node_modules'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['{lib,cli,schemas,fixtures}/**/*.{ts,tsx}'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      // Keys and states are text or numbers, and are typed as unknown.
      '@typescript-eslint/no-base-to-string': 'off',
      // An async function with no await is how a synchronous throw becomes a rejection.
      '@typescript-eslint/require-await': 'off',
    },
  },
  Object.keys(LAYERS).map(importsOf),
);
