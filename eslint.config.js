import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';
import { layers } from './scripts/eslint/layers.js';
import { noImportCircles } from './scripts/eslint/no-import-circles.js';

// What each folder or file of lib/ may import, besides what those may import.
const LAYERS = {
  schema: [],
  rules: ['schema'],
  db: ['schema'],
  tables: ['db'],
  draft: ['tables'],
  system: ['tables', 'rules'],
  pipeline: ['system'],
  records: ['pipeline'],
  adapters: ['records'],
  automation: ['records'],
  files: ['schema'],
  load: ['records', 'files'],
  lint: ['automation', 'files'],
  plan: ['automation'],
  'core.ts': ['automation'],
  'engine.ts': ['adapters', 'automation', 'load', 'plan'],
  'drivers.ts': ['adapters'],
  operations: ['engine.ts'],
  openapi: ['operations'],
  http: ['openapi'],
  mcp: ['http'],
  'config.ts': ['http'],
  'index.ts': ['config.ts', 'core.ts'],
  // The types of what the server sends.
  react: ['rules', 'operations/wire.ts'],
  console: ['react'],
};

// What each folder of lib/automation may not import, so that no circle runs between the folders.
const ABOVE_IN_AUTOMATION = {
  runs: 'effects|lifecycle|workflow|project|automation',
  effects: 'lifecycle|workflow|project|automation',
  lifecycle: 'workflow|project|automation',
  workflow: 'lifecycle|project|automation',
};

const DATABASE_NAME = '/^(sqlite3?|better-sqlite3|pg|postgres(ql)?|mysql2?|mariadb)$/';

// The ways to tell which database this is.
const DIALECT_TESTS = [
  'MemberExpression[property.name="name"]:matches([object.name="dialect"], [object.property.name="dialect"])',
  `BinaryExpression[operator=/^[!=]==?$/] > Literal[value=${DATABASE_NAME}]`,
  `SwitchCase > Literal[value=${DATABASE_NAME}]`,
  `CallExpression[callee.property.name="includes"] > MemberExpression > ArrayExpression > Literal[value=${DATABASE_NAME}]`,
  'ImportDeclaration[source.value=/dialects\\W(.*\\W)?(sqlite|postgres|mysql)\\.js$/]',
];

export default defineConfig(
  { ignores: ['dist', 'bench/node_modules', 'spec/support/layers/prisma-client'] },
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
  {
    files: ['{lib,cli}/**/*.{ts,tsx}'],
    plugins: { local: { rules: { layers, 'no-import-circles': noImportCircles } } },
    rules: { 'local/no-import-circles': 'error' },
  },
  { files: ['lib/**/*.{ts,tsx}'], rules: { 'local/layers': ['error', LAYERS] } },
  Object.entries(ABOVE_IN_AUTOMATION).map(([folder, above]) => ({
    files: [`lib/automation/${folder}/**/*.ts`],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: `^\\.\\./(${above})\\b`, message: 'It does not lie below this folder.' }] },
      ],
    },
  })),
  {
    files: ['lib/{schema,rules,react,console}/**/*.{ts,tsx}'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '^(node:|knex$)', message: 'This folder must run in a browser.' }] },
      ],
    },
  },
  {
    files: ['{lib,cli}/**/*.{ts,tsx}'],
    // Each driver names its own dialect.
    ignores: ['lib/db/{dialects,drivers}/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        ...DIALECT_TESTS.map((selector) => ({
          selector,
          message: 'Ask the dialect for a named capability, and not which database it is.',
        })),
      ],
    },
  },
);
