// A cleared field moves on from the state that it last held, so a change to that state can strand its record too.
import type { ObjectRead } from '../pipeline/object-read.js';
import type { JudgedRow } from '../records/stored-rows.js';
import { asState } from '../rules/machines.js';
import { isMigrated } from '../system/format.js';
import { readLastStates } from '../system/history.js';
import type { FieldVersions } from './machine-changes.js';
import { hasLostWayOut, isGone } from './stranded-rows.js';

/** Counts the rows that were cleared from a state which they could no longer move on from. */
export class ClearedRows {
  readonly byState = new Map<string, number>();
  private readonly field: string;
  private readonly stranding: readonly string[];

  constructor(versions: FieldVersions) {
    const { field, before, after } = versions;
    this.field = field;
    // Unless a machine is strict, a state that it does not name may go anywhere.
    this.stranding = [...before.states].filter((state) =>
      isGone(versions, state) ? after.isStrict : hasLostWayOut(versions, state),
    );
  }

  /** Whether the history needs to be read at all. */
  get canBeStranded(): boolean {
    return this.stranding.length > 0;
  }

  async add(read: ObjectRead, page: readonly JudgedRow[]): Promise<void> {
    const keys = page.filter(({ row }) => asState(row[this.field]) === null).map(({ key }) => key);
    if (keys.length === 0 || !(await read.run(isMigrated(read.unit)))) return;
    const lastStates = await read.run(readLastStates(read.table, this.field, keys));
    for (const state of lastStates.values()) {
      if (state === null || !this.stranding.includes(state)) continue;
      this.byState.set(state, (this.byState.get(state) ?? 0) + 1);
    }
  }
}
