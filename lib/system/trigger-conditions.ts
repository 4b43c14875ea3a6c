// The engine's verdicts on a state field, as SQL for a trigger. Each condition holds for a row that must be refused.
import type { Dialect } from '../db/dialects/dialect.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { TriggerSite, TriggerSpec } from '../db/dialects/triggers/triggers.js';
import { enforcedInitialStates } from '../rules/machines.js';
import type { StateMachineRule } from '../schema/rule.js';
import { DELETED } from './history.js';

/** A state field, and where a trigger finds it. */
export interface StateColumn {
  readonly dialect: Dialect;
  readonly site: TriggerSite;
  readonly object: string;
  readonly field: string;
  /** The field's column, quoted. */
  readonly sql: string;
  readonly isNumber: boolean;
  /** Only `entersRetired` refuses these, so that the engine can tell that refusal from the others. */
  readonly retired: readonly string[];
  /** The table's key column, quoted. */
  readonly keySql: string;
}

type Event = TriggerSpec['event'];

const ALWAYS = '1 = 1';
const NEVER = '1 = 0';

/** Undefined if the machine refuses nothing in this event. */
export function breaksMachine(
  column: StateColumn,
  machine: StateMachineRule,
  event: Event,
): string | undefined {
  if (machine.events && !machine.events.includes(event)) return undefined;
  const from = stateIn(column, 'old');
  const to = stateIn(column, 'new');
  const initial = enforcedInitialStates(machine);
  const startsBadly = initial && startsOutside(column, ['', ...initial]);
  if (event === 'insert') return startsBadly;

  const moves = Object.entries(machine.transitions).map(
    ([state, targets]) => `when ${column.dialect.literal(state)} then ${isNoneOf(column, to, targets)}`,
  );
  return [
    `case when ${from} = ${to} then ${NEVER}`,
    // Outside SQL leaves no history, so nothing could judge the move after a clearing.
    `when ${to} = '' then ${ALWAYS}`,
    ...(column.retired.length > 0
      ? [`when not (${isNoneOf(column, to, column.retired)}) then ${NEVER}`]
      : []),
    // Clearing is no way round the table: a cleared field moves on from the state that it last held.
    `else case (case when ${from} = '' then ${lastState(column)} else ${from} end)`,
    `when ${to} then ${NEVER}`,
    `when '' then ${startsBadly ?? NEVER}`,
    ...moves,
    `else ${machine.strict ? ALWAYS : NEVER} end end`,
  ].join(' ');
}

export function startsOutside(column: StateColumn, states: readonly string[]): string {
  return isNoneOf(column, stateIn(column, 'new'), [...states, ...column.retired]);
}

export function entersRetired(column: StateColumn, event: Event): string {
  const to = stateIn(column, 'new');
  const isRetired = `not (${isNoneOf(column, to, column.retired)})`;
  return event === 'insert' ? isRetired : `${isRetired} and ${stateIn(column, 'old')} <> ${to}`;
}

/**
 * Every move of a lifecycle's state, unless the running transaction has just recorded that very move. Only the
 * engine writes history, so then it is a transition, whose one statement holds both the update and its history.
 */
export function movesWithoutTransition(column: StateColumn): string {
  const from = stateIn(column, 'old');
  const to = stateIn(column, 'new');
  const { isUncommitted } = column.dialect.triggers;
  if (!isUncommitted) return `${from} <> ${to}`;
  const isThisMove = `entry.from_state = ${from} and entry.to_state = ${to}`;
  const isRecorded = selectLatestEntry(column, `case when ${isThisMove} then ${isUncommitted('entry')} end`);
  return `case when ${from} = ${to} then ${NEVER} else (${isRecorded}) is not true end`;
}

/** A state as text, whatever its column's type. No state is empty text. */
function stateIn({ dialect, sql, isNumber }: StateColumn, row: 'old' | 'new'): string {
  const text = dialect.asText(`${row}.${sql}`);
  // A column that can hold fractions may show the state 1 as 1.00.
  const withoutFraction = dialect.trimEnd(dialect.trimEnd(text, "'0'"), "'.'");
  const state = isNumber ? `case when ${text} like '%.%' then ${withoutFraction} else ${text} end` : text;
  return dialect.exactText(`coalesce(${state}, '')`);
}

function isNoneOf({ dialect }: StateColumn, value: string, states: readonly string[]): string {
  if (states.length === 0) return ALWAYS;
  return `${value} not in (${states.map((state) => dialect.literal(state)).join(', ')})`;
}

/** The state that the record last held, or empty text if it has held none since its key was last deleted. */
function lastState(column: StateColumn): string {
  const held = selectLatestEntry(column, 'coalesce(entry.to_state, entry.from_state)');
  return column.dialect.exactText(`coalesce((${held}), '')`);
}

/** Selects from the latest row of history that bears on the field of the updated record. */
function selectLatestEntry({ dialect, site, object, field, keySql }: StateColumn, selected: string): string {
  const tests = [
    `entry.record_id = ${dialect.triggers.asRecordId(dialect.asText(`old.${keySql}`))}`,
    `entry.object = ${dialect.literal(object)}`,
    `entry.field in (${dialect.literal(field)}, ${dialect.literal(DELETED)})`,
  ];
  if (site.tableSchema !== undefined) {
    tests.push(`(entry.table_schema is null or entry.table_schema = ${dialect.literal(site.tableSchema)})`);
  }
  const history = quoteTable(dialect, { schema: site.ownSchema, name: 'writegate_history' });
  // A snapshot could be older than the clearing that this update has waited for.
  const lock = dialect.onlyLockingReadsAreCurrent ? dialect.locks.share : '';
  return `select ${selected} from ${history} entry where ${tests.join(' and ')} order by entry.id desc limit 1${lock}`;
}
