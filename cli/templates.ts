import { inspect } from 'node:util';
import type { CheckedObject } from '../lib/schema/object.js';

export const FIRST_OBJECT = `import { Field, ObjectSchema } from 'writegate';

export const Ticket = ObjectSchema.create({
  name: 'ticket',
  fields: {
    title: Field.text({ required: true, unique: true, maxLength: 200 }),
    resolution: Field.textarea(),
    status: Field.select({ required: true, defaultValue: 'open', options: ['open', 'working', 'closed'] }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'ticket_flow',
      field: 'status',
      initialStates: ['open'],
      transitions: { open: ['working'], working: ['open', 'closed'], closed: [] },
      strict: true,
    },
    {
      type: 'script',
      name: 'closed_needs_resolution',
      condition: 'record.status == "closed" && isBlank(record.resolution)',
      message: 'Say how it was resolved.',
    },
  ],
});
`;

export const FIRST_SEED = `# yaml-language-server: $schema=../node_modules/writegate/dist/seed.schema.json
object: ticket
externalId: title
records:
  - title: The printer is jammed
  - title: The export times out
    status: working
  - title: A password needs resetting
    status: closed
    resolution: Sent a reset link.
`;

/** A value as TypeScript source. */
const literal = (value: unknown): string =>
  inspect(value, { depth: null, breakLength: 100, maxArrayLength: null, maxStringLength: null });

/** The name of the constant that holds an object. */
export function constantFor(name: string): string {
  const constant = name.replace(/(?:^|_+)(.?)/g, (_, letter: string) => letter.toUpperCase());
  return /^(\d.*|Field|ObjectSchema|)$/.test(constant) ? `Table${constant}` : constant;
}

export function configSource(name: string, database: string | undefined, withSeeds: boolean): string {
  return `import { defineConfig } from 'writegate';
import { ${constantFor(name)} } from './objects/${name}.js';

export default defineConfig({
  database: ${database === undefined ? 'process.env.DATABASE_URL' : literal(database)},
  objects: [${constantFor(name)}],${withSeeds ? "\n  seeds: ['seeds']," : ''}
});
`;
}

export function objectSource({ fields, validations, ...settings }: CheckedObject): string {
  const indented = (value: unknown, by: string): string => literal(value).replaceAll('\n', `\n${by}`);
  const settingLines = Object.entries(settings).map(([key, value]) => `  ${key}: ${literal(value)},`);
  const fieldLines = Object.entries(fields).map(
    ([name, { type, ...config }]) =>
      `    ${name}: Field.${type}(${Object.keys(config).length > 0 ? indented(config, '    ') : ''}),`,
  );
  return `import { Field, ObjectSchema } from 'writegate';

export const ${constantFor(settings.name)} = ObjectSchema.create({
${settingLines.join('\n')}
  fields: {
${fieldLines.join('\n')}
  },
  // A table shows its states and not its moves, so every move is listed. Take out the illegal ones, and add
  // initialStates. To watch before you block, set enforce: 'report' on the object.
  validations: ${indented(validations, '  ')},
});
`;
}
