import {
  binaryTag,
  boolYaml11Tag,
  constructFromEvents,
  CORE_SCHEMA,
  defineScalarTag,
  floatCoreTag,
  intCoreTag,
  mergeTag,
  timestampTag,
  YAMLException,
  type Event,
  type ScalarTagDefinition,
  type Schema,
} from 'js-yaml';
import { exactNumber } from './json.js';
import { DEEPEST, LOAD_LIMITS } from './load-size.js';
import { FileError } from './source.js';
import { parseYamlEvents } from './yaml-events.js';

const MOST_MARKS = 1e6;
/** What starts a value: a dash, a colon, a comma, a bracket, a question mark or the end of a document. */
const VALUE_MARK = /[-?](?=\s)|:(?=[\s,\]}])|(?<!\w):|[,[{]|^\.\.\./gm;

function keepingDigits(tag: ScalarTagDefinition<number>): ScalarTagDefinition<unknown> {
  return {
    ...tag,
    resolve(source, ...rest) {
      const value = tag.resolve(source, ...rest);
      if (typeof value !== 'number' || !/^[-+]?[\d.]+$/.test(source)) return value;
      // 0071 may be a code. As text, it is still a number to a number field.
      return /^0\d|^\+/.test(source) ? source : exactNumber(source);
    },
  };
}

const SCHEMA = CORE_SCHEMA.withTags(
  keepingDigits(intCoreTag),
  keepingDigits(floatCoreTag),
  mergeTag,
  binaryTag,
  { ...timestampTag, implicit: false },
  defineScalarTag('!cel', { resolve: (source) => ({ dialect: 'cel', source }), identify: () => false }),
);

/** The parser takes some 200 bytes for each value and cannot be stopped, so they are counted before it starts. */
function assertFewValues(file: string, text: string): void {
  const marks = text.matchAll(VALUE_MARK);
  for (let count = 1; !marks.next().done; count++) {
    if (count > MOST_MARKS)
      throw new FileError(file, 'it holds over 1 million values. Split it, or save it as JSON.');
  }
}

function explain(file: string, { reason, mark }: YAMLException): FileError {
  const at = mark && { line: mark.line + 1, column: mark.column + 1 };
  if (reason.includes('maxDepth')) return new FileError(file, `it is nested more than ${DEEPEST} deep.`, at);
  if (reason.includes('maxTotalMergeKeys'))
    return new FileError(file, 'its merge keys make over 2 million values. Load it in parts.', at);
  return new FileError(file, `it is not valid YAML: ${reason}.`, at);
}

/** In YAML 1.1, yes and no are booleans. */
function chooseSchema([first]: readonly Event[]): Schema {
  const directives = first && 'directives' in first ? first.directives : [];
  const isOlder = directives.some((directive) => directive.kind === 'yaml' && directive.version === '1.1');
  return isOlder ? SCHEMA.withTags(boolYaml11Tag) : SCHEMA;
}

/** The value of a YAML file. Throws a `FileError` if the text is not valid. */
export function parseYaml(file: string, text: string): unknown {
  assertFewValues(file, text);
  let documents: unknown[];
  try {
    const events = parseYamlEvents(text);
    const options = { source: text, schema: chooseSchema(events), maxTotalMergeKeys: LOAD_LIMITS.values };
    documents = constructFromEvents(events, options);
  } catch (error) {
    throw error instanceof YAMLException ? explain(file, error) : error;
  }
  if (documents.length > 1) throw new FileError(file, 'it holds several YAML documents. Make them one list.');
  return documents[0];
}
