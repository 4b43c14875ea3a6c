// Gathers the values of the variables that an expression reads.
import type { Actor } from '../schema/actor.js';
import type { Row } from '../schema/row.js';
import type { CelScope, CelUses, FieldsRead } from './cel-uses.js';
import { celReader, toCel } from './cel-values.js';
import { readField, type RecordState } from './computed-field.js';

/** For each lookup, the record that it points to, with any summaries that are read of it, or null. */
export type RelatedRecords = Readonly<Record<string, Row | null>>;

/** `values` is laid over `previous` to make `record`. With no `previous`, the write is an insert. */
export interface CelInput extends RecordState {
  /** The summaries of `previous`, where they are not those of `record`. */
  readonly previousSummaries?: Row;
  readonly related?: RelatedRecords;
  /** Insert or update by default, going by `previous`. */
  readonly event?: string;
  readonly actor?: Actor;
  readonly variables?: Row;
}

/** Makes the function that gives some fields of a record, as CEL takes them. Without a record, each is null. */
function recordReader(fields: FieldsRead): (state: RecordState | undefined) => Row {
  const readers = [...fields.values()].map((field) => ({ field, read: celReader(field) }));
  return (state) => {
    const record: Row = {};
    for (const { field, read } of readers) record[field.name] = state ? read(readField(field, state)) : null;
    return record;
  };
}

function relatedReader({ related }: CelUses): (input: CelInput) => Row {
  const readers = [...related].map(([lookup, fields]) => ({ lookup, read: recordReader(fields) }));
  return (input) => {
    const records: Row = {};
    for (const { lookup, read } of readers) {
      const previous = input.related?.[lookup];
      if (previous === undefined) throw new Error(`the record that ${lookup} points to has not been read`);
      records[lookup] = previous && read({ previous, now: input.now });
    }
    return records;
  };
}

function toStateBefore({ previous, summaries, previousSummaries, now }: CelInput): RecordState | undefined {
  return previous ? { previous, summaries: previousSummaries ?? summaries, now } : undefined;
}

export const readsActor = ({ variables }: CelUses): boolean =>
  variables.has('actor') || variables.has('current_user');

/** Makes the function that gives an expression's variables. */
export function contextReader(uses: CelUses, scope: CelScope): (input: CelInput) => Row {
  const readRecord = recordReader(uses.record);
  const readPrevious = uses.previous.size > 0 && recordReader(uses.previous);
  const readRelated = uses.related.size > 0 && relatedReader(uses);
  const others = (scope.variables ?? []).filter((name) => uses.variables.has(name));
  const needsActor = readsActor(uses);
  return (input) => {
    const { previous, event, actor, variables } = input;
    const context: Row = {
      record: readRecord(input),
      previous: readPrevious ? readPrevious(toStateBefore(input)) : {},
      event: event ?? (previous ? 'update' : 'insert'),
    };
    if (readRelated) {
      const related = readRelated(input);
      context.related = related;
      if (uses.parentLookup !== undefined) context.parent = related[uses.parentLookup];
    }
    if (needsActor) {
      context.actor = toCel({ id: null, ...actor, isSystem: actor?.isSystem === true });
      context.current_user = context.actor;
    }
    for (const name of others) context[name] = toCel(variables?.[name]);
    return context;
  };
}
