// Rows can hold what their columns' types do not promise: anything at all on SQLite, and elsewhere such things as a
// zero date or a row that is older than a check. So each draft is tried on its rows, and gives way to them.
import type { Problem } from '../schema/errors.js';
import type { FieldDefinition } from '../schema/field.js';
import { columnOf, keyOf, type ObjectDefinition } from '../schema/object.js';
import type { TableDraft } from './draft-tables.js';
import { announceIndex } from './lookups.js';

/** Gives the problems of some of the rows that one of these objects would refuse, or none if there are no such rows. */
export type FindProblems = (
  objects: readonly ObjectDefinition[],
  name: string,
) => Promise<readonly Problem[]>;

/** The keys of a field that can be behind each problem. */
const KEYS_AT_FAULT: Partial<Record<Problem['code'], readonly (keyof FieldDefinition)[]>> = {
  required: ['required', 'requiredWhen'],
  min_value: ['min'],
  max_value: ['max'],
  max_scale: ['scale'],
  max_length: ['maxLength'],
};

function without<T extends object>(whole: T, keys: readonly string[]): T {
  return Object.fromEntries(Object.entries(whole).filter(([key]) => !keys.includes(key))) as T;
}

function dropField(object: ObjectDefinition, name: string): ObjectDefinition {
  const indexes = object.indexes?.filter(({ fields }) => !fields.includes(name)) ?? [];
  return {
    ...without(object, ['indexes']),
    ...(indexes.length > 0 && { indexes }),
    fields: without(object.fields, [name]),
    validations: object.validations?.filter((rule) => !('field' in rule) || rule.field !== name),
  };
}

/** Takes out the least that lets a row with this problem pass. */
function giveWay(draft: TableDraft, { field: name, code, message }: Problem): TableDraft {
  const { object } = draft;
  const field = object.fields[name];
  const column = columnOf(object, name);
  const withNote = (note: string, changed: ObjectDefinition): TableDraft => ({
    ...draft,
    object: changed,
    notes: [
      ...draft.notes.filter(
        (each) => changed.fields[name]?.type === 'lookup' || each !== announceIndex(column),
      ),
      `${note} A stored row would be refused: ${message}`,
    ],
  });
  const keys = KEYS_AT_FAULT[code]?.filter((key) => field?.[key] !== undefined) ?? [];
  if (field && keys.length > 0) {
    const fields = { ...object.fields, [name]: without(field, keys) };
    return withNote(`Left ${keys.join(' and ')} off ${column}.`, { ...object, fields });
  }
  const plain = draft.plainFields[name];
  if (field?.type === 'lookup' && plain) {
    return withNote(`${column} is not a lookup.`, { ...object, fields: { ...object.fields, [name]: plain } });
  }
  if (!field || name === keyOf(object)) return withNote('Mend the rows that audit lists.', object);
  return withNote(`Skipped the column ${column}, which passes through unchecked.`, dropField(object, name));
}

export async function fitToRows(
  drafts: readonly TableDraft[],
  findProblems: FindProblems,
): Promise<TableDraft[]> {
  const fitted = [...drafts];
  for (const i of fitted.keys()) {
    // Every round but the last takes something out of the object, so this ends.
    let before: TableDraft;
    const unmendable = new Set<string>();
    do {
      before = fitted[i]!;
      const objects = fitted.map(({ object }) => object);
      const problems = await findProblems(objects, before.object.name);
      for (const [field, [problem]] of Map.groupBy(problems, (each) => each.field)) {
        if (unmendable.has(field)) continue;
        const next = giveWay(fitted[i]!, problem!);
        if (next.object === fitted[i]!.object) unmendable.add(field);
        fitted[i] = next;
      }
    } while (fitted[i]!.object !== before.object);
  }
  return fitted;
}
