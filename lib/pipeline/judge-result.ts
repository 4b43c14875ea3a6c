// The end of stage 4: closes the verdicts that rest on the result of a call's writes, and not on one row.
import { emptyDraft, eventOf } from '../rules/draft.js';
import type { Problem } from '../schema/errors.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import { latest } from '../system/history.js';
import { inPages } from '../tables/chunks.js';
import { findMatches } from '../tables/select.js';
import type { RowDraft } from './change.js';
import { listChangedParents } from './feeds.js';
import { HeldRecords } from './held-records.js';
import type { ObjectCall } from './object-call.js';
import type { Cause, OpenVerdicts, TouchedParent } from './open-verdicts.js';
import { OtherRecords } from './other-records.js';
import type { Overlay } from './overlay.js';
import type { RegisteredObject } from './registered-object.js';
import { loadTable, type Stage } from './stage.js';

/** What has been found against one written row. */
export interface Finding {
  readonly registered: RegisteredObject;
  readonly draft: RowDraft;
}

export interface ResultOptions {
  /** Records that are locked already, and that the writes have not changed. */
  readonly held?: HeldRecords;
  /** For writes that have not been made: the rows that they would find and leave, and what has been read for them. */
  readonly foreseen?: { readonly before: Overlay; readonly after: Overlay; readonly others: OtherRecords };
}

/** Judges the drafts that have waited, and each parent by the rules that read a summary which has changed. */
export function* judgeResult(
  call: ObjectCall,
  open: OpenVerdicts,
  options: ResultOptions = {},
): Stage<Finding[]> {
  const judge = new ResultJudge(call, open, options);
  yield* judge.holdParents();
  for (const [registered, waiting] of open.waiting) {
    for (const event of ['insert', 'update']) {
      const alike = [...waiting].filter(([, draft]) => eventOf(draft) === event);
      for (const page of inPages(alike)) yield* judge.finishDrafts(registered, new Map(page));
    }
  }
  for (const [registered, parents] of open.parents) {
    for (const page of inPages([...parents.values()])) yield* judge.judgeParents(registered, page);
  }
  return [...judge.findings.values()];
}

class ResultJudge {
  readonly findings = new Map<object, Finding>();
  private readonly held: HeldRecords;
  private readonly before: Overlay;
  private readonly after: Overlay | undefined;
  private readonly others: OtherRecords | undefined;

  constructor(
    private readonly call: ObjectCall,
    private readonly open: OpenVerdicts,
    { held, foreseen }: ResultOptions,
  ) {
    this.held = foreseen?.others.held ?? held ?? new HeldRecords();
    this.before = foreseen?.before ?? open.before;
    this.after = foreseen?.after;
    this.others = foreseen?.others;
  }

  /** Locks every record whose summaries may have changed. Those may count towards its own parents' in turn. */
  *holdParents(): Stage<void> {
    const { open } = this;
    const queue = [...open.parents.keys()];
    for (let registered = queue.shift(); registered; registered = queue.shift()) {
      const parents = [...open.parents.get(registered)!.values()];
      const summaries = [...new Set(parents.flatMap((parent) => [...parent.summaries]))];
      yield* this.held.hold([{ link: parents[0]!.link, keys: parents.map(({ key }) => key), summaries }]);
      if (registered.feeds.length === 0) continue;
      for (const parent of parents) {
        const links = listChangedParents(registered, (name) => parent.summaries.has(name));
        const news = open.touchParents(links, this.findRow(registered, parent.key), parent.cause);
        queue.push(...news.filter((each) => !queue.includes(each)));
      }
    }
  }

  /** `drafts` are all of one event. */
  *finishDrafts(registered: RegisteredObject, drafts: Map<Key, RowDraft>): Stage<void> {
    const { compiled } = registered;
    if (!this.after) yield* dropMissing(registered, drafts);
    const [first] = drafts.values();
    if (!first) return;
    const needs = compiled.needs[eventOf(first)];
    const others = this.openOthers();
    const keys = [...drafts.keys()];
    const after = yield* others.summaries.read(registered, needs.summaries, keys, this.after);
    const before = needs.readsPreviousSummaries
      ? yield* others.summaries.read(registered, needs.summaries, keys, this.before)
      : after;
    const related = needs.related.filter(({ lookup }) =>
      [...drafts.values()].some(({ postponed }) => postponed!.includes(lookup)),
    );
    yield* others.addRelated(registered, [...drafts.values()], related, this.after);

    for (const [i, stored] of [...drafts.values()].entries()) {
      // Its other warnings were passed on when it was stored.
      const draft = {
        ...stored,
        problems: [],
        warnings: [],
        summaries: after[i],
        previousSummaries: before[i],
      };
      compiled.judgeReadersOf(draft, stored.postponed!);
      compiled.conclude(draft);
      if (hasFindings(draft)) this.findings.set(stored, { registered, draft });
    }
  }

  /** Judges each parent as an update that changes nothing but its summaries. */
  *judgeParents(registered: RegisteredObject, touched: readonly TouchedParent[]): Stage<void> {
    const { compiled } = registered;
    const needs = compiled.needs.update;
    const parents = touched.flatMap(({ key, summaries, cause }) => {
      const row = this.findRow(registered, key);
      const isDue =
        row && needs.summaries.some((name) => summaries.has(name)) && !this.hasWaited(registered, row);
      return isDue ? [{ row, key: row[compiled.key] as Key, cause }] : [];
    });
    if (parents.length === 0) return;

    const others = this.openOthers();
    const after = yield* others.summaries.read(
      registered,
      needs.summaries,
      parents.map(({ key }) => key),
      this.after,
    );
    const all = parents.map(({ row, key, cause }, i) => ({
      key,
      cause,
      draft: {
        ...emptyDraft(row, this.call.hookContext),
        summaries: after[i]!,
        previousSummaries: after[i]!,
      },
    }));
    yield* others.addRelated(
      registered,
      all.map(({ draft }) => draft),
      needs.related,
      this.after,
    );

    // Most parents pass, and then nobody needs to know what their summaries were before.
    const suspects = all.filter(({ draft }) => {
      if (needs.readsPreviousSummaries) return true;
      const trial = { ...draft, problems: [], warnings: [] };
      compiled.judgeReadersOf(trial, needs.summaries);
      return hasFindings(trial);
    });
    const before = yield* others.summaries.read(
      registered,
      needs.summaries,
      suspects.map(({ key }) => key),
      this.before,
    );
    for (const [i, { key, cause, draft }] of suspects.entries()) {
      draft.previousSummaries = before[i]!;
      const changed = needs.summaries.filter((name) => !sameValue(before[i]![name], draft.summaries[name]));
      compiled.judgeReadersOf(draft, changed);
      compiled.conclude(draft);
      if (hasFindings(draft)) this.blame(cause, draft, { object: registered.name, id: key });
    }
  }

  /** Each page gets its own, so that the children of the pages before it are let go. */
  private openOthers(): OtherRecords {
    return this.others ?? new OtherRecords(this.call, this.held);
  }

  private findRow(registered: RegisteredObject, key: Key): Row | null {
    return this.after?.get(registered, key) ?? this.held.get(registered, key);
  }

  /** Whether the record's own write has waited for its summaries, and so has been judged by the result already. */
  private hasWaited(registered: RegisteredObject, row: Row): boolean {
    const { key, summaries } = registered.compiled;
    const draft = this.open.waiting.get(registered)?.get(row[key] as Key);
    return draft?.postponed!.some((name) => summaries.has(name)) === true;
  }

  /** The parent's fields mean nothing on a child's form, so its problems are about the child as a whole. */
  private blame(cause: Cause, parent: RowDraft, about: Row): void {
    const { registered, key, event, index } = cause;
    const previous = event === 'insert' ? null : { [registered.compiled.key]: key };
    const finding = this.findings.get(cause) ?? {
      registered,
      draft: {
        ...emptyDraft(previous, this.call.hookContext),
        index,
        event: event === 'delete' ? event : undefined,
      },
    };
    this.findings.set(cause, finding);
    const relate = (problem: Problem): Problem => ({
      ...problem,
      field: '_record',
      constraint: { ...problem.constraint, ...about },
    });
    finding.draft.problems.push(...parent.problems.map(relate));
    finding.draft.warnings.push(...parent.warnings.map(relate));
  }
}

const hasFindings = ({ problems, warnings }: RowDraft): boolean => problems.length + warnings.length > 0;

/** A row may have been taken back with a savepoint since it was noted. */
function* dropMissing({ compiled }: RegisteredObject, drafts: Map<Key, RowDraft>): Stage<void> {
  const table = yield* loadTable(compiled.object);
  const keys = [...drafts.keys()];
  const reader = table.reader([compiled.key]);
  const found = yield* findMatches(
    table,
    [compiled.key],
    keys.map((key) => [key]),
    { reader, lock: latest(table.dialect) },
  );
  for (const [i, key] of keys.entries()) if (found[i]!.length === 0) drafts.delete(key);
}
