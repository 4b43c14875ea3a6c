// Gets from a wrapped layer the records that an object's rules read through `parent` and `related`.
import { compile, type CompiledObject } from '../rules/compile.js';
import { findReadable } from '../rules/computed-field.js';
import { eventOf, type Draft } from '../rules/draft.js';
import { assertHas, listWantedRecords } from '../rules/given-records.js';
import type { HookContext } from '../rules/hook-context.js';
import { ObjectLinker } from '../rules/link-objects.js';
import { mergeNeeds, type RelatedNeed } from '../rules/needs.js';
import type { ObjectDefinition } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { isRow, type Key, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { createRowReader, type RowReader } from './wrap-rows.js';

interface RelatedLayer {
  related?(field: string, key: Key): unknown;
}

const listRelatedNeeds = ({ needs }: CompiledObject): readonly RelatedNeed[] =>
  mergeNeeds(Object.values(needs)).related;

export class WrappedRelations {
  /** The object, linked to the others if any are given. */
  readonly compiled: CompiledObject;
  private readonly readers = new Map<string, RowReader>();

  /** Throws if the rules read a record that the layer cannot give, or whose definition is not among `others`. */
  constructor(
    alone: CompiledObject,
    private readonly layer: RelatedLayer | undefined,
    others: readonly ObjectDefinition[] | undefined,
  ) {
    const { name } = alone.object;
    const objects = [alone, ...(others ?? []).map(compile).filter(({ object }) => object.name !== name)];
    const targetOf = (lookup: string): string => alone.fields.get(lookup)!.definition.reference!;
    for (const { lookup } of listRelatedNeeds(alone)) {
      const subject = `${name}: its rules read the record that ${lookup} points to.`;
      if (typeof layer?.related !== 'function')
        throw invalidInput(`${subject} Give wrap's layer a related(field, key).`);
      // Without the definition, a driver's 1 would not be true, and a rule could pass what it should refuse.
      if (!objects.some(({ object }) => object.name === targetOf(lookup))) {
        throw invalidInput(`${subject} List the definition of ${targetOf(lookup)} in wrap's option objects.`);
      }
    }

    const linker = new ObjectLinker(objects);
    this.compiled = others || listRelatedNeeds(alone).length > 0 ? linker.link(alone) : alone;
    linker.assertReadFieldsSound();
    for (const { lookup, reads, summaries } of listRelatedNeeds(this.compiled)) {
      const target = linker.findObject(targetOf(lookup));
      this.readers.set(
        lookup,
        createRowReader([...reads, ...summaries].map((field) => findReadable(target, field)!)),
      );
    }
  }

  /** The records that the verdict on a draft rests on, as the hooks take them. */
  async fetch(draft: Draft): Promise<HookContext> {
    const records = {
      related: {} as Record<string, Row | null>,
      previousRelated: {} as Record<string, Row | null>,
    };
    for (const { need, side, key } of listWantedRecords(draft, this.compiled.needs[eventOf(draft)])) {
      if (key !== null) records[side][need.lookup] = await this.fetchOne(need, key);
    }
    return records;
  }

  private async fetchOne({ lookup, reads, summaries }: RelatedNeed, key: Key): Promise<Row | null> {
    const { name } = this.compiled.object;
    const row: unknown = await this.layer!.related!(lookup, key);
    if (row === null || row === undefined) return null;
    if (!isRow(row)) throw invalidInput(`${name}: related must give one row or none, not ${show(row)}.`);
    assertHas(row, [...reads, ...summaries], `${name}: the row from related for ${lookup}`);
    return this.readers.get(lookup)!(row);
  }
}
