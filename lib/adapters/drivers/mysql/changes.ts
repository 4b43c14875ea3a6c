import {
  MOVE_LINE,
  readLines,
  type ParentLine,
  type RowLine,
} from '../../../db/dialects/capture/mysql-protocol.js';
import type { Steps } from '../../../db/steps.js';
import type { UnitOfWork } from '../../../db/unit-of-work.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import type { Captured } from '../../../records/captured.js';
import { RepeatedKeys } from '../repeated-keys.js';
import { Reports, type Gathered } from '../reports.js';

/** The objects of a larger page outlive the young generation, and a million rows then take twice the memory. */
const ROWS_PER_PAGE = 200;

/** The rows of one object that have had one kind of change. */
class Group {
  readonly reports = new Reports();
  readonly keys = new RepeatedKeys();
  private waiting: RowLine[] = [];
  private page = 0;

  constructor(private readonly layout: string) {}

  add(line: RowLine): void {
    // While a sync replaces the triggers, the old and the new both report.
    if (line.layout !== this.layout) return;
    this.keys.add(line.key);
    if (this.waiting.push(line) === ROWS_PER_PAGE) this.flush();
  }

  flush(): void {
    const { waiting, page } = this;
    if (waiting.length === 0) return;
    const { object, event, layout } = waiting[0]!;
    for (const side of ['old', 'new'] as const) {
      if (waiting[0]![side] === '') continue;
      const rows = `[${waiting.map((line) => line[side]).join()}]`;
      this.reports.add({ object, event, layout, side, number: 1, page, rows });
    }
    this.waiting = [];
    this.page++;
  }
}

/** Gathers the lines that the triggers have written for one statement, in which tables and events are mixed. */
export class Changes implements Gathered {
  /** The values of the rows that have set off foreign keys' actions, by event and then by link. */
  readonly parents = { update: new Map<string, Set<string>>(), delete: new Map<string, Set<string>>() };
  /** Whether a row that an action can pass through has been given another parent. */
  hasMoves = false;
  private readonly groups = new Map<string, Group>();

  get count(): number {
    return this.groups.size;
  }

  get hasParents(): boolean {
    return this.parents.update.size + this.parents.delete.size > 0;
  }

  addPage(page: string): void {
    for (const line of readLines(page)) {
      if (line === MOVE_LINE) this.hasMoves = true;
      else if ('link' in line) this.addParent(line);
      else
        this.groups
          .getOrInsertComputed(`${line.event} ${line.object}`, () => new Group(line.layout))
          .add(line);
    }
  }

  /** Whether it has no parent row that another lacks. */
  hasOnlyParentsOf(other: Changes): boolean {
    return (['update', 'delete'] as const).every((event) =>
      this.parents[event]
        .entries()
        .every(([link, rows]) => rows.isSubsetOf(other.parents[event].get(link) ?? new Set())),
    );
  }

  *read(core: EngineCore, unit: UnitOfWork): Steps<Captured[]> {
    const captured: Captured[] = [];
    for (const group of this.groups.values()) {
      group.flush();
      const mayRepeatRows = group.keys.mayHaveAny();
      for (const each of yield* group.reports.read(core, unit)) captured.push({ ...each, mayRepeatRows });
    }
    return captured;
  }

  private addParent({ event, link, values }: ParentLine): void {
    this.parents[event].getOrInsertComputed(link, () => new Set()).add(values);
  }
}
