import { inspect } from 'node:util';
import type { FieldDefinition } from '../lib/schema/field.js';
import type { ObjectDefinition } from '../lib/schema/object.js';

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

/** The names that a draft, or the lines for a data layer, import. */
const IMPORTED = ['Field', 'ObjectSchema', 'Database', 'DataSource', 'Kysely', 'Sequelize'];

/** The name of the constant that holds an object. */
export function constantFor(name: string): string {
  const constant = name.replace(/(?:^|_+)(.?)/g, (_, letter: string) => letter.toUpperCase());
  return /^(\d|$)/.test(constant) || IMPORTED.includes(constant) ? `Table${constant}` : constant;
}

/** The line that imports an object, in a file beside the config. */
export const importLine = (name: string): string =>
  `import { ${constantFor(name)} } from './objects/${name}.js';`;

export const listConstants = (names: readonly string[]): string => names.map(constantFor).join(', ');

export function configSource(
  names: readonly string[],
  database: string | undefined,
  withSeeds: boolean,
): string {
  return `import { defineConfig } from 'writegate';
${names.map(importLine).join('\n')}

export default defineConfig({
  database: ${database === undefined ? 'process.env.DATABASE_URL' : literal(database)},
  objects: [${listConstants(names)}],${withSeeds ? "\n  seeds: ['seeds']," : ''}
});
`;
}

const indented = (value: unknown, by: string): string => literal(value).replaceAll('\n', `\n${by}`);

function fieldSource({ type, reference, ...config }: FieldDefinition): string {
  const given = [reference, Object.keys(config).length > 0 ? config : undefined];
  const parameters = given.filter((each) => each !== undefined).map((each) => indented(each, '    '));
  return `Field.${type}(${parameters.join(', ')})`;
}

const NOT_NULL_COMMENT = `  // requiredWhen stands for NOT NULL here. Unlike required, it lets a value be empty, or be left to its default.
`;

const MACHINE_COMMENT = `  // A table shows its states and not its moves, so every move is listed. Take out the illegal ones, and add
  // initialStates. To watch before you block, set enforce: 'report' on the object.
`;

export const hasMachine = ({ validations = [] }: ObjectDefinition): boolean =>
  validations.some(({ type }) => type === 'state_machine');

export function objectSource(object: ObjectDefinition): string {
  const { fields, validations = [], ...settings } = object;
  const settingLines = Object.entries(settings).map(([key, value]) => `  ${key}: ${indented(value, '  ')},`);
  const fieldLines = Object.entries(fields).map(([name, field]) => `    ${name}: ${fieldSource(field)},`);
  const hasNotNull = Object.values(fields).some(({ requiredWhen }) => requiredWhen !== undefined);
  return `import { Field, ObjectSchema } from 'writegate';

export const ${constantFor(settings.name)} = ObjectSchema.create({
${settingLines.join('\n')}
${hasNotNull ? NOT_NULL_COMMENT : ''}  fields: {
${fieldLines.join('\n')}
  },
${hasMachine(object) ? MACHINE_COMMENT : ''}  validations: ${indented(validations, '  ')},
});
`;
}
