// Shows a seed record's rules the other records, as a load into an empty database would.
import { emptyDraft, valueAfter, type Draft } from '../rules/draft.js';
import { listEmptySummaries } from '../rules/given-records.js';
import { referencesIn } from '../rules/natural-keys.js';
import type { Needs } from '../rules/needs.js';
import type { PlannedDataset, PlannedRecord } from '../rules/seed-dataset.js';
import { SEED_CONTEXT, type SeedPlan } from '../rules/seed-plan.js';
import { sameValue } from '../schema/row.js';
import type { SeedRows } from './seed-rows.js';
import { SeedSummaries } from './seed-summaries.js';

/** What cannot be known without a database is postponed for good, so the rules that read it give no verdict. */
export class SeededOthers {
  private readonly creating: readonly PlannedDataset[];
  private result: SeedSummaries | undefined;
  /** The summaries as they are while one dataset is loaded, and how many of its records they have taken. */
  private turn: { dataset: PlannedDataset; summaries: SeedSummaries; added: number } | undefined;

  constructor(
    private readonly plan: SeedPlan,
    private readonly rows: SeedRows,
    private readonly isLinked: boolean,
  ) {
    this.creating = plan.datasets.filter(({ mode }) => mode !== 'update');
  }

  /** Gives an insert what its rules read. The records must come in the order of the load. */
  addTo(draft: Draft, record: PlannedRecord): void {
    const { compiled } = record.dataset;
    if (compiled.readsOtherRecords)
      this.supply(draft, record, compiled.needs.insert, () => this.summariesBefore(record));
  }

  /**
   * A record whose insert has not waited for its summaries is judged as an update once its children have come.
   * What is found is added to the draft of its insert.
   */
  judgeAsParent(insert: Draft, record: PlannedRecord): void {
    const { compiled } = record.dataset;
    const needs = compiled.needs.update;
    if (
      needs.summaries.length === 0 ||
      compiled.needs.insert.summaries.length > 0 ||
      insert.problems.length > 0
    )
      return;
    const draft = emptyDraft(insert.values, { ...SEED_CONTEXT, now: insert.now });
    this.supply(draft, record, needs, () => this.summariesAtEnd());
    const { summaries } = draft;
    if (!summaries) return;
    const before = listEmptySummaries(compiled.summaries, needs.summaries);
    draft.previousSummaries = before;
    compiled.judgeReadersOf(
      draft,
      needs.summaries.filter((name) => !sameValue(before[name], summaries[name])),
    );
    insert.problems.push(...draft.problems);
    insert.warnings.push(...draft.warnings);
  }

  /** A record's own summaries are always those of the whole load. `ofTargets` gives those of its targets. */
  private supply(draft: Draft, record: PlannedRecord, needs: Needs, ofTargets: () => SeedSummaries): void {
    if (!this.isLinked) {
      draft.postponed = [...needs.summaries, ...needs.related.map(({ lookup }) => lookup)];
      return;
    }
    draft.summaries = needs.summaries.length > 0 ? this.summariesAtEnd().read(record, needs.summaries) : {};
    draft.postponed = draft.summaries ? [] : [...needs.summaries];
    for (const { lookup, summaries } of needs.related) {
      const target = this.rows.findTarget(
        record,
        record.dataset.lookups.find(({ field }) => field === lookup)!,
      );
      const row = target && this.rows.find(target);
      const totals = target && summaries.length > 0 ? ofTargets().read(target, summaries) : {};
      if (valueAfter(draft, lookup) === null) draft.related = { ...draft.related, [lookup]: null };
      else if (row && totals) draft.related = { ...draft.related, [lookup]: { ...row, ...totals } };
      else draft.postponed.push(lookup);
    }
  }

  private summariesAtEnd(): SeedSummaries {
    return (this.result ??= this.summarize(this.creating));
  }

  private summariesBefore({ dataset, index }: PlannedRecord): SeedSummaries {
    if (this.turn?.dataset !== dataset) {
      this.turn = { dataset, summaries: this.summarize(this.listLoadedBefore(dataset)), added: 0 };
    }
    const { turn } = this;
    while (turn.added < index) turn.summaries.add(dataset.records[turn.added++]!);
    return turn.summaries;
  }

  /** Records that point to one which has no row yet are judged once every other dataset has made its rows. */
  private listLoadedBefore(dataset: PlannedDataset): PlannedDataset[] {
    const earlier = this.creating.slice(0, this.creating.indexOf(dataset));
    const waits = dataset.lookups.some((lookup) =>
      dataset.records
        .flatMap(({ values }) => referencesIn(lookup, values[lookup.field]))
        .map((reference) => this.plan.findCreated(lookup.target, reference))
        .some((target) => target !== undefined && !earlier.includes(target.dataset)),
    );
    return waits ? this.creating.filter((other) => other !== dataset) : earlier;
  }

  private summarize(datasets: readonly PlannedDataset[]): SeedSummaries {
    const summaries = new SeedSummaries(this.rows);
    for (const { records } of datasets) for (const record of records) summaries.add(record);
    return summaries;
  }
}
