// Puts one table's object together, in such a way that `sync` has no column to add to that table.
import type { Dialect } from '../db/dialects/dialect.js';
import { isOwnTrigger, type TableFacts } from '../db/dialects/facts.js';
import { FIELD_KINDS, type FieldDefinition } from '../schema/field.js';
import type { IndexDefinition, ObjectDefinition } from '../schema/object.js';
import type { Rule, State, StateMachineRule } from '../schema/rule.js';
import { draftFieldType, holdsLimits } from './field-types.js';
import { draftKeyField } from './keys.js';
import type { KeyedTable } from './lookups.js';
import { isNameable, nameFields, nameRule } from './names.js';
import type { StateColumn } from './states.js';
import type { SurveyedColumn } from './survey.js';

/** All that was found out about a table. */
export interface Findings extends KeyedTable {
  readonly states: readonly StateColumn[];
  readonly lookups: ReadonlyMap<SurveyedColumn, FieldDefinition>;
}

interface DraftedColumn {
  readonly column: SurveyedColumn;
  readonly name: string;
  readonly field: FieldDefinition;
}

/** The databases take a UUID in braces, or with other hyphens than the usual ones. */
const UUID = '^[{]?[0-9a-fA-F](-?[0-9a-fA-F]){31}[}]?$';
/** CEL cannot have these after a dot. */
const CEL_WORDS =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

/** Such a table may put a value where a write has none. */
const mayFillNulls = ({ triggers, replacesNulls }: TableFacts): boolean =>
  replacesNulls === true || !triggers.every(isOwnTrigger);

const canBeUnique = ({ type }: FieldDefinition): boolean => !['json', 'options'].includes(FIELD_KINDS[type]);

/** `required` says more than NOT NULL where a value can be empty, or can be left to the column's default. */
function draftNotNull({ column, name, field }: DraftedColumn, facts: TableFacts): Partial<FieldDefinition> {
  if (column.nullable || column.auto || column.derived || facts.isView || mayFillNulls(facts)) return {};
  const canBeEmpty = ['text', 'json', 'options'].includes(FIELD_KINDS[field.type]) && column.type !== 'uuid';
  if (!canBeEmpty && column.defaultSql === undefined) return { required: true };
  const isNull = `${CEL_WORDS.test(name) ? `record["${name}"]` : `record.${name}`} == null`;
  // `wrap` and the lint of seeds see no table, so they would take a value that is left to its default for null.
  return { requiredWhen: column.defaultSql === undefined ? isNull : `event == "update" && ${isNull}` };
}

function chooseField(table: Findings, column: SurveyedColumn, dialect: Dialect): FieldDefinition | undefined {
  const lookup = table.lookups.get(column);
  if (column === table.key) return lookup ? { ...lookup, required: true } : draftKeyField(column);
  const state = table.states.find((each) => each.column === column);
  return lookup ?? state?.field ?? draftFieldType(column, dialect);
}

function draftColumns(table: Findings, dialect: Dialect, notes: string[]): DraftedColumn[] {
  const names = nameFields(table.columns.map(({ name }) => name));
  return table.columns.flatMap((column) => {
    const field = chooseField(table, column, dialect);
    if (field && isNameable(column.name)) return [{ column, name: names.get(column.name)!, field }];
    const reason = field
      ? 'its name has a dot, a quote or a question mark'
      : `no field holds ${column.type === '' ? 'a column with no type' : `its type, ${column.type}`}`;
    notes.push(`Skipped the column ${column.name}: ${reason}. It passes through unchecked.`);
    return [];
  });
}

/** The lists of fields that the table keeps unique, the key aside. */
function findUniqueLists(table: Findings, drafted: readonly DraftedColumn[], notes: string[]): string[][] {
  const lists = new Map<string, string[]>();
  for (const { columns } of table.facts.indexes.filter(({ unique }) => unique)) {
    if (columns.includes(table.key.name) && columns.length === 1) continue;
    const parts = columns.map((name) => drafted.find(({ column }) => column.name === name));
    if (parts.every((part) => part && canBeUnique(part.field))) {
      const names = parts.map((part) => part!.name);
      lists.set(names.toSorted().join(), names);
    } else notes.push(`The unique index on (${columns.join(', ')}) is left to the database.`);
  }
  return [...lists.values()];
}

function completeField(table: Findings, drafted: DraftedColumn, isUnique: boolean): FieldDefinition {
  const { column, name, field } = drafted;
  const renamed = name !== column.name && { column: column.name };
  if (column === table.key) return { ...field, ...renamed };
  return {
    ...field,
    ...renamed,
    ...draftNotNull(drafted, table.facts),
    ...(isUnique && { unique: true }),
    ...(column.derived && !column.stampsUpdates && { readonly: true }),
  };
}

/** A table shows its states and not its moves, so every move is allowed, and clearing too if the column takes null. */
function draftMachine(name: string, field: string, { column, states }: StateColumn): StateMachineRule<State> {
  const transitions = Object.fromEntries(states.map((from) => [from, states.filter((to) => to !== from)]));
  return { type: 'state_machine', name, field, transitions, ...(!column.nullable && { strict: true }) };
}

function draftRules(table: Findings, drafted: readonly DraftedColumn[], dialect: Dialect): Rule[] {
  const rules: Rule[] = [];
  for (const state of table.states) {
    const { name } = drafted.find(({ column }) => column === state.column)!;
    const subject = table.states.length > 1 ? name : table.objectName;
    rules.push(draftMachine(nameRule(subject, 'flow', rules), name, state));
  }
  for (const { column, name, field } of drafted) {
    // The engine holds a key or a lookup to its column's type by itself.
    if (column.type !== 'uuid' || field.type !== 'text' || column === table.key || !dialect.types.enforced)
      continue;
    const message = `${name} must be a UUID.`;
    rules.push({ type: 'format', name: nameRule(name, 'is_uuid', rules), field: name, regex: UUID, message });
  }
  return rules;
}

function noteWhatIsLeft(table: Findings, drafted: readonly DraftedColumn[], notes: string[]): void {
  const { facts, checks, key } = table;
  const held = drafted.filter(({ column, field }) => holdsLimits(field, column));
  for (const check of checks.filter((each) => !held.some(({ column }) => column.limitedBy.includes(each)))) {
    const subject = check.name ?? `(${check.condition.replace(/\s+/g, ' ')})`;
    notes.push(`The check ${subject} is left to the database.`);
  }
  for (const name of table.otherUniqueIndexes) {
    notes.push(`The unique index ${name} is left to the database: it is partial, or is on an expression.`);
  }
  if (mayFillNulls(facts) && drafted.some(({ column }) => !column.nullable && column !== key)) {
    notes.push('NOT NULL is left to the database, as a trigger or a conflict clause may fill in a value.');
  }
  if (facts.engineWithoutRollback) {
    notes.push(`It can only be read, as ${facts.engineWithoutRollback} cannot take a write back.`);
  }
}

/** What the object leaves out goes in `notes`. */
export function draftObject(table: Findings, dialect: Dialect, notes: string[]): ObjectDefinition {
  const drafted = draftColumns(table, dialect, notes);
  const uniqueLists = findUniqueLists(table, drafted, notes);
  noteWhatIsLeft(table, drafted, notes);
  const fields = drafted.map((each) => {
    const isUnique = uniqueLists.some((names) => names.join() === each.name);
    return [each.name, completeField(table, each, isUnique)] as const;
  });
  const indexes = uniqueLists
    .filter((names) => names.length > 1)
    .map((names): IndexDefinition => ({ fields: names, unique: true }));
  const primaryKey = drafted.find(({ column }) => column === table.key)!.name;
  return {
    name: table.objectName,
    ...(table.objectName !== table.given && { table: table.given }),
    ...(primaryKey !== 'id' && { primaryKey }),
    ...(table.key.auto && { idType: 'increments' }),
    systemFields: false,
    additionalFields: true,
    ...(indexes.length > 0 && { indexes }),
    fields: Object.fromEntries(fields),
    validations: draftRules(table, drafted, dialect),
  };
}
