// A planner of teams, projects and tasks, in which rules, lookups and a lifecycle all bear on one another.
import { defineLifecycle, Field, ObjectSchema } from 'writegate';

/** It has no lookup and no lifecycle, so that its writes may take the short paths. */
const Team = ObjectSchema.create({
  name: 'team',
  fields: { status: Field.select(['forming', 'active', 'closed']), size: Field.number() },
  validations: [
    {
      type: 'state_machine',
      name: 'team_flow',
      field: 'status',
      initialStates: ['forming'],
      transitions: { forming: ['active'], active: ['forming', 'closed'], closed: [] },
    },
    {
      type: 'script',
      name: 'active_needs_two',
      condition: 'record.status == "active" && coalesce(record.size, 0) < 2',
    },
  ],
});

const Project = ObjectSchema.create({
  name: 'project',
  fields: {
    status: Field.select(['planned', 'running', 'finished']),
    team: Field.lookup('team'),
    budget: Field.number(),
    spent: Field.number(),
  },
  validations: [
    {
      type: 'cross_field',
      name: 'within_budget',
      fields: ['spent', 'budget'],
      condition: 'coalesce(record.spent, 0) > coalesce(record.budget, 0)',
    },
  ],
});

const Task = ObjectSchema.create({
  name: 'task',
  fields: {
    status: Field.select(['todo', 'doing', 'done']),
    project: Field.lookup('project', { deleteBehavior: 'cascade' }),
    team: Field.lookup('team', { deleteBehavior: 'set_null' }),
    blocker: Field.lookup('task', { deleteBehavior: 'restrict' }),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'task_flow',
      field: 'status',
      initialStates: ['todo', 'doing'],
      transitions: { todo: ['doing'], doing: ['todo', 'done'], done: [] },
    },
    {
      type: 'script',
      name: 'doing_needs_team',
      condition: 'record.status == "doing" && record.team == null',
    },
  ],
});

const delivery = defineLifecycle({
  name: 'delivery',
  object: Project,
  initial: 'planned',
  states: ['planned', 'running', { name: 'finished', final: true }],
  transitions: {
    start: { from: 'planned', to: 'running' },
    spend: { from: 'running', to: 'running', accept: ['spent'] },
    pause: { from: 'running', to: 'planned' },
    finish: {
      from: 'running',
      to: 'finished',
      guard: ({ record }) => record.team !== null || 'It has no team.',
    },
  },
});

export const PLANNER = { objects: [Team, Project, Task], lifecycles: [delivery] };
