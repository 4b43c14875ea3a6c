import type { Problem } from '../schema/errors.js';
import type { FieldDefinition } from '../schema/field.js';
import { lifecycleColumnsFor, type CheckedObject } from '../schema/object.js';
import { SqlValue } from '../schema/row.js';
import { show } from '../schema/wording.js';
import type { Draft } from './draft.js';
import type { DraftContext } from './hook-context.js';
import { asState, toFieldValue } from './machines.js';

/** A state field that a lifecycle governs. Only a transition or an exempt write may move it. */
export class GovernedField {
  readonly version: string;
  readonly changedAt: string;
  private readonly initial: string;

  constructor(
    readonly name: string,
    private readonly definition: FieldDefinition,
  ) {
    this.initial = String(definition.defaultValue);
    const columns = lifecycleColumnsFor(name);
    this.version = columns.version;
    this.changedAt = columns.changedAt;
  }

  /** Refuses a plain move. If the draft moves the field, it gets the next version and the time of the move. */
  prepare(draft: Draft, ctx: DraftContext): void {
    const { previous, values } = draft;
    const given = values[this.name];
    const firing = ctx.firing?.field === this.name ? ctx.firing : undefined;
    const isValid = !this.hasProblem(draft);
    const mayDiffer = given instanceof SqlValue || !isValid || asState(given) !== this.stateBefore(draft);
    const moves = !previous || (given !== undefined && mayDiffer);
    if (!moves && !firing) {
      delete values[this.version];
      return;
    }

    if (firing) draft.transition = { field: this.name, to: asState(given), unknown: firing.unknown };
    const isPlain = !firing && !draft.skipStateMachine;
    if (isPlain && isValid && (previous || asState(given) !== this.initial)) {
      draft.problems.push(this.refusal(draft, given));
    }

    this.raiseVersion(draft);
    // Nobody knows since when seeded and historical rows have been in their state, so their timers do not run.
    const isHistorical = draft.skipStateMachine && (ctx.preserveAudit === true || ctx.isUndo === true);
    if (isHistorical) values[this.changedAt] ??= null;
    else if (moves || firing?.restartsWait) values[this.changedAt] = draft.now.toISOString();
  }

  raiseVersion({ previous, values }: Draft): void {
    values[this.version] = Number(previous?.[this.version] ?? 0) + 1;
  }

  /** Refuses a state that the database chose, by a trigger or a generated column, in place of the intended one. */
  resolve(draft: Draft): void {
    if (draft.skipStateMachine || this.hasProblem(draft) || draft.reported?.includes(this.name)) return;
    const stored = draft.values[this.name];
    if (asState(stored) !== this.intendedState(draft)) draft.problems.push(this.refusal(draft, stored));
  }

  private hasProblem({ problems }: Draft): boolean {
    return problems.some((problem) => problem.field === this.name);
  }

  private stateBefore({ previous }: Draft): string | null {
    return asState(previous?.[this.name]);
  }

  private intendedState(draft: Draft): string | null {
    if (draft.transition?.field === this.name) return draft.transition.to;
    return draft.previous ? this.stateBefore(draft) : this.initial;
  }

  private refusal(draft: Draft, value: unknown): Problem {
    const { name: field, definition } = this;
    const initial = toFieldValue(definition, this.initial);
    const before = this.stateBefore(draft);
    const from = before && toFieldValue(definition, before);
    const to = value instanceof SqlValue ? undefined : value;
    if (!draft.previous) {
      const message = `${field} must start as ${show(initial)}.`;
      return { field, code: 'invalid_initial_state', message, constraint: { from, to, allowed: [initial] } };
    }
    const message = `${field} is moved by the lifecycle ${definition.lifecycle}. Fire one of its transitions.`;
    return { field, code: 'transition_required', message, constraint: { from, to, allowed: [] } };
  }
}

export function findGovernedFields(object: CheckedObject): GovernedField[] {
  return Object.entries(object.fields).flatMap(([name, field]) =>
    field.lifecycle === undefined ? [] : [new GovernedField(name, field)],
  );
}
