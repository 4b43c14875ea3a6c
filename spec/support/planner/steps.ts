// Makes random steps for the planner. They are drawn with an eye on what is stored, so that most of them bite.
import * as fc from 'fast-check';

export const KEYS = {
  team: ['team-0', 'team-1', 'team-2', 'team-3'],
  project: ['project-0', 'project-1', 'project-2'],
  task: ['task-0', 'task-1', 'task-2', 'task-3', 'task-4'],
};

/** A value that is listed twice is drawn twice as often. */
const VALUES = {
  team: { status: ['forming', 'forming', 'active', 'active', 'closed', null], size: [null, 1, 2, 3] },
  project: {
    status: ['planned', 'planned', 'running', 'running', 'finished'],
    team: [null, null, ...KEYS.team.slice(0, 2)],
    budget: [null, 1, 2, 2, 3],
    spent: [null, 0, 1, 2],
  },
  task: {
    status: ['todo', 'todo', 'doing', 'doing', 'doing', 'done', null],
    project: [null, ...KEYS.project],
    team: [null, ...KEYS.team.slice(1), ...KEYS.team.slice(2)],
    blocker: [null, null, null, ...KEYS.task],
  },
};

const KINDS = { insert: 4, update: 5, upsert: 2, increment: 1, delete: 3, seed: 2, fire: 4 };
const WEIGHTED_KINDS = Object.entries(KINDS).flatMap(([kind, weight]) => Array(weight).fill(kind));

export class StepMaker {
  /** The seed records that were last drawn, by key, so that later ones can be replays of them. */
  private seeds = new Map();
  private lastRequest;

  /** `draw` is the value of fast-check's `gen`. */
  constructor(
    private draw,
    private model,
  ) {}

  oneOf(choices) {
    return choices[this.draw(fc.nat, choices.length - 1)];
  }

  oneIn(count) {
    return this.draw(fc.nat, count - 1) === 0;
  }

  next() {
    for (;;) {
      const kind = this.oneOf(WEIGHTED_KINDS);
      const step = { kind, through: 'engine', ...this[kind](this.oneOf(Object.keys(KEYS))) };
      if (step.ids?.length !== 0) return step;
    }
  }

  private insert(object) {
    const free = KEYS[object].filter((id) => !this.model.row(object, id));
    return this.withValues(this.write(object, free));
  }

  private update(object) {
    return this.withValues(this.write(object, this.stored(object)));
  }

  private upsert(object) {
    return this.withValues(this.write(object, KEYS[object]));
  }

  private delete(object) {
    const step = this.write(object, this.stored(object));
    // The engine deletes one record at a time.
    return step.through === 'engine' ? { ...step, ids: step.ids.slice(0, 1) } : step;
  }

  private increment() {
    const object = this.oneOf(['team', 'project']);
    const field = object === 'team' ? 'size' : 'spent';
    return { ...this.write(object, this.stored(object)), field, through: 'guard' };
  }

  private seed(object) {
    const records = this.some(KEYS[object], this.oneOf([1, 2, 3])).map((id) => {
      const earlier = this.seeds.get(id);
      const fields = Object.keys(VALUES[object]);
      const changed = earlier ? this.some(fields, this.oneOf([0, 0, 1, 2])) : fields;
      this.seeds.set(id, { id, ...earlier, ...this.values(object, changed) });
      return this.seeds.get(id);
    });
    return { object, records };
  }

  private fire() {
    if (this.lastRequest && this.oneIn(6)) return this.lastRequest;
    const stored = this.stored('project');
    const id = this.oneOf(stored.length === 0 || this.oneIn(10) ? KEYS.project : stored);
    const row = this.model.row('project', id);
    const fitting = row?.status === 'planned' ? ['start'] : ['spend', 'spend', 'pause', 'finish'];
    const transition = this.oneOf(this.oneIn(8) ? ['start', 'finish'] : fitting);
    const input = transition === 'spend' ? { spent: this.oneOf([0, 1, 2, 3]) } : {};
    const step = { id, transition, options: { actor: this.actor(), input } };
    if (row && this.oneIn(3)) step.options.expect = { version: row.status_version - this.oneOf([0, 1]) };
    if (this.oneIn(2)) {
      step.options.requestId = this.oneOf(['first', 'second']);
      this.lastRequest = step;
    }
    return step;
  }

  private write(object, candidates) {
    return {
      object,
      ids: this.some(candidates, this.oneOf([1, 1, 2, 3])),
      through: this.oneOf(['engine', 'guard']),
      ctx: { actor: this.actor(), skipStateMachine: this.oneIn(8) },
    };
  }

  private withValues(step) {
    const { object, ids } = step;
    const values = this.values(object, this.some(Object.keys(VALUES[object]), this.oneOf([1, 2, 3])));
    // The manual promises that records may point to one another within a load of seeds, and not within a batch.
    if (ids.includes(values.blocker)) values.blocker = null;
    return { ...step, values };
  }

  private values(object, fields) {
    return Object.fromEntries(fields.map((field) => [field, this.oneOf(VALUES[object][field])]));
  }

  private some(choices, count) {
    const length = Math.min(count, choices.length);
    return this.draw(fc.shuffledSubarray, choices, { minLength: length, maxLength: length });
  }

  private stored(object) {
    return this.model.rows(object).map(({ id }) => id);
  }

  private actor() {
    return { id: this.oneOf(['ann', 'bob']) };
  }
}
