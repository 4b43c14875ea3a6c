import { InvalidArgumentError, Option, type Command } from 'commander';
import type { ReadOptions } from '../lib/files/options.js';
import { SYSTEM_ACTOR, type Actor } from '../lib/schema/actor.js';
import { Is } from '../lib/schema/options.js';

/** The options that every command has. */
export interface Common {
  readonly config?: string;
  readonly format: 'text' | 'json' | 'github';
  readonly db?: string;
  readonly schema?: string[];
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Adds a command, with the options that go with what it needs. */
export function command(
  parent: Command,
  usage: string,
  description: string,
  needs: 'database' | 'schemas',
  formats: string[] = [],
): Command {
  const added = parent
    .command(usage)
    .description(description)
    .option('--config <file>', 'the config (default: writegate.config.ts, .js or .mjs)')
    .addOption(
      new Option('--format <format>', 'how to print the result')
        .choices(['text', 'json', ...formats])
        .default('text'),
    )
    .option('--schema <path>', 'a file or folder of objects, in place of a config', collect);
  return needs === 'database'
    ? added.option('--db <file-or-url>', "the database, in place of the config's")
    : added;
}

/** Adds the options that settle what a file leaves open. */
export function withReadOptions(to: Command): Command {
  return to
    .option('--map <column=field>', 'read a column into a field, or leave it out with "column="', pairs)
    .option('--encoding <name>', 'such as windows-1252 (default: what a BOM says, or utf-8)')
    .addOption(
      new Option('--date-order <order>', 'for dates such as 03/04/2025').choices(['dmy', 'mdy', 'ymd']),
    )
    .addOption(new Option('--decimal <mark>', 'for numbers such as 1,234').choices(['.', ',']))
    .option('--timezone <zone>', 'for times that name none, such as UTC or Europe/Paris')
    .option('--null-text <text>', 'what stands for no value, such as NULL, or "" if nothing does')
    .option('--all-rows', 'take rows that look like totals, page lines or notices for records too');
}

export type ReadFlags = Omit<ReadOptions, 'mapping' | 'format'> & { readonly map?: Record<string, string> };

export function toReadOptions({
  map,
  encoding,
  dateOrder,
  decimal,
  timezone,
  nullText,
  allRows,
  sheet,
}: ReadFlags): ReadOptions {
  return { mapping: map, encoding, dateOrder, decimal, timezone, nullText, allRows, sheet };
}

/** The context of an operator's commands, which are about every tenant. */
export const AS_SYSTEM = { actor: SYSTEM_ACTOR };

/** The option for a command that can work within one actor's scope. */
export function actorOption(description: string): Option {
  return new Option('--actor <json>', `${description}, such as {"id":"ann","tenant":"acme"}`).argParser(
    parseActor,
  );
}

function parseActor(text: string): Actor {
  const fault = new InvalidArgumentError('Write it as a JSON object with an id.');
  let actor: unknown;
  try {
    actor = JSON.parse(text);
  } catch {
    throw fault;
  }
  if (actor === null || !Is.actor.accepts(actor)) throw fault;
  return actor as Actor;
}

/** Parses a repeated `name=value`. */
export function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.lastIndexOf('=');
  if (at < 1) throw new InvalidArgumentError('Write it as name=value.');
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1).trim() };
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const UNITS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Parses an age such as `30d` into milliseconds. */
export function age(text: string): number {
  const [, count, unit] = /^(\d+)([smhd])$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError('Write it as a number and s, m, h or d, such as 30d.');
  return Number(count) * UNITS[unit]!;
}
