import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import openapiTS, { astToString } from 'openapi-typescript';
import { generatePrisma } from './support/layers/prisma.js';
import { examplesOf, outputOf, textOf } from './support/manual.js';
import { ROOT, run, writegate } from './support/processes.js';
import { complaintsAbout } from './support/typecheck.js';

const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const RUN = ['README.md', 'docs/quick-start.md', 'docs/changing.md'];

/** What the shorter examples take for granted. */
const GIVEN = `
import type * as writegate from 'writegate';
import type { Ticket as Example } from './quick-start.js';
import { pgTable, text } from 'drizzle-orm/pg-core';
const ticketTable = pgTable('ticket', { id: text(), status: text() });
declare global {
  ${['cel', 'ConditionInstruction', 'createEngine', 'defineConfig', 'defineEffect', 'defineLifecycle', 'defineSeed', 'defineWorkflow', 'Field', 'Instruction', 'ObjectSchema', 'RunInstruction', 'SYSTEM_ACTOR', 'TerminateInstruction', 'wrap'].map((name) => `const ${name}: typeof writegate.${name};`).join('\n')}
  const Ticket: typeof Example, engine: writegate.Engine<typeof Example>, actor: writegate.Actor;
  const db: import('knex').Knex, Model: typeof import('objection').Model, hono: import('hono').Hono;
  const kysely: import('kysely').Kysely<{ ticket: { id: string | null; status: string | null } }>;
  const commentLayer: Parameters<typeof writegate.wrap>[1];
  const drizzle: import('drizzle-orm/node-postgres').NodePgDatabase, table: typeof ticketTable;
  const app: { use(path: string, listener: import('node:http').RequestListener): void; use(handler: (req: { user: writegate.Actor }, res: unknown, next: () => void) => void): void };
  function userOf(request: Request): Promise<writegate.Actor | null>;
  function sendMail(subject: unknown, options: { idempotencyKey: string; signal: AbortSignal }): Promise<void>;
  function post(channel: string, body: unknown, signal: AbortSignal): Promise<string>;
}`;

describe('The manual', () => {
  for (const page of RUN) {
    it(`prints what it says in ${page}`, async () => {
      const { code } = examplesOf(page).find((example) => example.code.startsWith('import '));
      const said = outputOf(code);
      expect(said).to.not.equal('');
      expect(await run(process.execPath, ['--input-type=module', '-e', code])).to.eql({
        code: 0,
        stdout: said,
        stderr: '',
      });
    });
  }

  it('has examples that compile under strict', async () => {
    const { stdout } = await writegate(['openapi', '--config', 'schemas/writegate.config.ts']);
    const api = astToString(await openapiTS(JSON.parse(stdout)));
    const prismaClient = generatePrisma();
    const sources = PAGES.flatMap((page) =>
      examplesOf(page).map(({ extension, code }, i) => [
        `${page.replace('/', '-')}-${i}.${extension}`,
        `${code.replace('./generated', () => prismaClient)}\nexport {};`,
      ]),
    );
    const quickStart = `${examplesOf('docs/quick-start.md')[0].code}\nexport { Ticket };`;
    expect(
      complaintsAbout({
        ...Object.fromEntries(sources),
        'given.ts': GIVEN,
        'api.ts': api,
        'quick-start.ts': quickStart,
      }),
    ).to.eql([]);
  });

  it('lists just the error codes that ErrorCode has', () => {
    const rows = textOf('docs/errors.md').matchAll(/^\| (`[A-Z].*?)\| \d{3} /gm);
    const codes = [...rows].flatMap(([, cell]) => cell.match(/[A-Z_]+/g));
    const entries = codes.map((code) => `${code.replace(/_$/, '_NOT_FOUND')}: true`);
    const source = `export const listed: Record<import('writegate').WritegateError['code'], true> = { ${entries} };
      // @ts-expect-error a misspelt code
      export const misspelt: import('writegate').ErrorCode = 'CONFLCT';`;
    expect(complaintsAbout({ 'codes.ts': source })).to.eql([]);
  });

  it('links only to pages and headings that exist', () => {
    const anchorsOf = (page) =>
      [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
        heading
          .toLowerCase()
          .replaceAll(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    for (const page of PAGES) {
      for (const [link, file, anchor] of textOf(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)) {
        const target = file ? join(dirname(page), file) : page;
        expect(
          existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor)),
          `${page} ${link}`,
        ).to.equal(true);
      }
    }
  });

  it('names every value that the package exports', async () => {
    const manual = PAGES.map(textOf).join();
    const entries = await Promise.all(
      ['', '/core', '/drivers', '/http', '/react', '/bullmq'].map((entry) => import(`writegate${entry}`)),
    );
    expect(entries.flatMap(Object.keys).filter((name) => !new RegExp(`\\b${name}\\b`).test(manual))).to.eql(
      [],
    );
  });
});
