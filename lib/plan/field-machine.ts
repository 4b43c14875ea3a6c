// What a field's machine allows, in a form in which two versions of it can be compared.
import { allowedTargets } from '../rules/machines.js';
import type { SyncedMachine } from '../system/synced-definitions.js';

/** A `from` of null is a new record's start. A `to` of null is any state, as where a machine does not say. */
export interface Move {
  from: string | null;
  to: string | null;
}

/** A field that has no machine has no states and no moves. */
export class FieldMachine {
  readonly states: ReadonlySet<string>;
  readonly retired: ReadonlySet<string>;

  constructor(private readonly machine: SyncedMachine | undefined) {
    this.states = new Set(machine?.states);
    this.retired = new Set(machine?.retired);
  }

  get exists(): boolean {
    return this.machine !== undefined;
  }

  get isStrict(): boolean {
    return this.machine?.strict === true;
  }

  listMoves(): Move[] {
    return [null, ...this.states].flatMap((from) =>
      (this.findTargets(from) ?? [null]).map((to) => ({ from, to })),
    );
  }

  allows({ from, to }: Move): boolean {
    const hasState = (state: string | null): boolean => state === null || this.states.has(state);
    if (!hasState(from) || !hasState(to)) return false;
    const targets = this.findTargets(from);
    if (to === null) return targets === undefined;
    return targets ? targets.includes(to) : !this.retired.has(to);
  }

  hasWayOut(from: string): boolean {
    return this.states.values().some((to) => to !== from && this.allows({ from, to }));
  }

  /** The other states that a record may go to. Undefined if it may go to any. */
  private findTargets(from: string | null): readonly string[] | undefined {
    const { machine } = this;
    if (!machine) return [];
    if (from === null) return machine.initialStates;
    return allowedTargets(machine, from)?.filter((to) => to !== from) ?? (machine.strict ? [] : undefined);
  }
}
