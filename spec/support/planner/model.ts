// What the manual says that the planner does. It shares no code with the library, and no data with the definitions.

const RULES = {
  team: {
    blank: { status: null, size: null },
    initial: ['forming'],
    moves: { forming: ['active'], active: ['forming', 'closed'], closed: [] },
    lookups: {},
    sibling: { reason: '_record:rule_violation', isBroken: (row) => row.status === 'active' && row.size < 2 },
  },
  project: {
    blank: { status: 'planned', team: null, budget: null, spent: null, status_version: 0 },
    hasLifecycle: true,
    initial: ['planned'],
    lookups: { team: 'team' },
    sibling: { reason: 'spent:rule_violation', isBroken: (row) => (row.spent ?? 0) > (row.budget ?? 0) },
  },
  task: {
    blank: { status: null, project: null, team: null, blocker: null },
    initial: ['todo', 'doing'],
    moves: { todo: ['doing'], doing: ['todo', 'done'], done: [] },
    lookups: { project: 'project', team: 'team', blocker: 'task' },
    sibling: { reason: '_record:rule_violation', isBroken: (row) => row.status === 'doing' && !row.team },
  },
};

const TRANSITIONS = {
  start: { from: 'planned', to: 'running' },
  spend: { from: 'running', to: 'running' },
  pause: { from: 'running', to: 'planned' },
  finish: { from: 'running', to: 'finished' },
};

/** A step that is refused. Each reason is an error's code, or a problem as `field:code`. */
class Refused extends Error {
  constructor(reasons) {
    super();
    this.reasons = [...new Set(reasons)].sort();
  }
}

function refuseFor(reasons) {
  if (reasons.length > 0) throw new Refused(reasons);
}

export class PlannerModel {
  /** Each object's entries by key: `{ row, history, seeded }`. A deleted record keeps its history, and has no row. */
  tables = { team: new Map(), project: new Map(), task: new Map() };

  row(object, id) {
    return this.tables[object].get(id)?.row;
  }

  rows(object) {
    const rows = [...this.tables[object].values()].map(({ row }) => row).filter(Boolean);
    return rows.sort((a, b) => a.id.localeCompare(b.id));
  }

  history(object, id) {
    return this.tables[object].get(id)?.history ?? [];
  }

  /** Gives a function that puts everything back as it is now. */
  savepoint() {
    const saved = structuredClone(this.tables);
    return () => {
      this.tables = saved;
    };
  }

  /** Gives `{ result }`, or `{ reasons }` for a step that is refused, which changes nothing. */
  apply(step) {
    const rollBack = this.savepoint();
    try {
      return { result: this[step.kind](step) };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      rollBack();
      return { reasons: error.reasons };
    }
  }

  insert(step) {
    return this.upsert(step);
  }

  update(step) {
    return this.upsert(step);
  }

  upsert({ object, ids, values, ctx }) {
    refuseFor(ids.flatMap((id) => this.write(object, id, values, ctx)));
  }

  increment({ object, ids, field, ctx }) {
    const raised = (id) => {
      const value = this.row(object, id)[field];
      return { [field]: value === null ? null : value + 1 };
    };
    refuseFor(ids.flatMap((id) => this.write(object, id, raised(id), { ...ctx, isComputed: true })));
  }

  delete({ object, ids, ctx }) {
    for (const id of ids) this.remove(object, id);
    const reasons = [];
    for (const task of this.rows('task')) {
      if (this.dangles('task', task, 'project')) this.remove('task', task.id);
    }
    // A record that the same delete takes away restricts nothing, so these come after the cascade.
    for (const task of this.rows('task')) {
      if (this.dangles('task', task, 'blocker')) reasons.push('DELETE_RESTRICTED');
      if (this.dangles('task', task, 'team'))
        reasons.push(...this.write('task', task.id, { team: null }, ctx));
    }
    for (const project of this.rows('project')) {
      if (this.dangles('project', project, 'team')) reasons.push('DELETE_RESTRICTED');
    }
    refuseFor(reasons);
  }

  seed({ object, records }) {
    const counts = { created: 0, updated: 0, skipped: 0 };
    const pendingKeys = records.map(({ id }) => id);
    const how = { actor: { id: 'system' }, skipStateMachine: true, source: 'seed', pendingKeys };
    const reasons = [];
    for (const { id, ...values } of records) {
      const { row, seeded } = this.tables[object].get(id) ?? {};
      const changed = Object.entries(values).filter(([field, value]) => seeded?.[field] !== value);
      if (changed.length === 0) {
        counts.skipped++;
        continue;
      }
      counts[row ? 'updated' : 'created']++;
      reasons.push(...this.write(object, id, Object.fromEntries(changed), how));
      this.tables[object].get(id).seeded = values;
    }
    refuseFor(reasons);
    return counts;
  }

  fire({ id, transition, options: { actor, input, requestId, expect } }) {
    const row = this.row('project', id);
    if (!row) throw new Refused(['RECORD_NOT_FOUND']);
    const earlier = requestId && this.history('project', id).find((entry) => entry.requestId === requestId);
    if (earlier) {
      const isSame =
        earlier.transition === transition &&
        earlier.actorId === actor.id &&
        earlier.input.spent === input.spent;
      if (!isSame) throw new Refused(['REQUEST_REUSED']);
      return { version: row.status_version, replayed: true };
    }
    if (expect && expect.version !== row.status_version) throw new Refused(['CONFLICT']);
    const { from, to } = TRANSITIONS[transition];
    if (row.status !== from) throw new Refused(['INVALID_STATE']);
    if (transition === 'finish' && row.team === null) throw new Refused(['GUARD_REJECTED']);
    const fired = { transition, input, ...(requestId && { requestId }) };
    refuseFor(this.write('project', id, { ...input, status: to }, { actor, source: 'transition', fired }));
    return { version: row.status_version + 1, replayed: false };
  }

  /** Inserts or updates one record, and gives the reasons for which that must be taken back. */
  private write(object, id, values, how) {
    const { blank, hasLifecycle, lookups, sibling } = RULES[object];
    if (!this.row(object, id)) this.tables[object].set(id, { history: [] });
    const entry = this.tables[object].get(id);
    const previous = entry.row;
    const row = { id, ...blank, ...previous, ...values };
    const from = previous?.status ?? null;
    const moves = row.status !== from;

    const reasons = [];
    if (moves && !how.skipStateMachine && !how.fired)
      reasons.push(...this.judgeMove(object, entry, row.status));
    if (sibling.isBroken(row)) reasons.push(sibling.reason);
    for (const field of Object.keys(values).filter((name) => name in lookups)) {
      const isPending = lookups[field] === object && how.pendingKeys?.includes(row[field]);
      if (!isPending && this.dangles(object, row, field)) reasons.push(`${field}:reference_not_found`);
    }

    entry.row = row;
    if (moves || how.fired) {
      const change = {
        field: 'status',
        from,
        to: row.status,
        actorId: how.actor.id,
        source: how.source ?? 'write',
      };
      if (hasLifecycle) Object.assign(change, how.fired, { version: ++row.status_version });
      if (hasLifecycle && !previous) change.transition = '$create';
      entry.history.push(change);
    } else if (
      hasLifecycle &&
      (how.isComputed || Object.keys(values).some((name) => row[name] !== previous[name]))
    ) {
      // What the database computes counts as an edit, even if it comes to the same value.
      row.status_version++;
    }
    return reasons;
  }

  private judgeMove(object, { row, history }, to) {
    const { initial, moves, hasLifecycle } = RULES[object];
    if (hasLifecycle && row) return ['status:transition_required'];
    if (to === null) return [];
    const last = history.findLast((entry) => entry.to !== null)?.to;
    if (last === undefined) return initial.includes(to) ? [] : ['status:invalid_initial_state'];
    return to === last || moves[last].includes(to) ? [] : ['status:invalid_transition'];
  }

  private dangles(object, row, field) {
    return row[field] !== null && !this.row(RULES[object].lookups[field], row[field]);
  }

  private remove(object, id) {
    this.tables[object].set(id, { history: this.history(object, id) });
  }
}
