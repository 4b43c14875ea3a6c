import type { Children } from '../rules/summarize.js';
import type { Key, Row } from '../schema/row.js';

/** What an overlay reads of a registered object. */
interface Overlaid {
  readonly compiled: { readonly key: string };
  readonly feeds: readonly { readonly link: { readonly field: { readonly name: string } } }[];
}

interface Layer {
  readonly rows: Map<string, Row | null>;
  /** By lookup and by target, the keys of the rows that have pointed to it at any time. */
  readonly pointing: Map<string, Set<string>>;
}

/**
 * Rows that stand in for stored ones, to show a summary as it was before some writes, or as it would be after them.
 * Null stands for a record that is not there.
 */
export class Overlay {
  private readonly layers = new Map<Overlaid, Layer>();

  /** Undefined where the stored row stands. */
  get(registered: Overlaid, key: Key): Row | null | undefined {
    return this.layers.get(registered)?.rows.get(String(key));
  }

  set(registered: Overlaid, key: Key, row: Row | null): void {
    const layer: Layer = this.layers.get(registered) ?? { rows: new Map(), pointing: new Map() };
    this.layers.set(registered, layer);
    layer.rows.set(String(key), row);
    if (!row) return;
    for (const { link } of registered.feeds) {
      const name = `${link.field.name} ${String(row[link.field.name])}`;
      layer.pointing.set(name, (layer.pointing.get(name) ?? new Set<string>()).add(String(key)));
    }
  }

  copy(): Overlay {
    const copy = new Overlay();
    for (const [registered, { rows }] of this.layers)
      for (const [key, row] of rows) copy.set(registered, key, row);
    return copy;
  }

  /** The children of one parent, given those that are stored, each with its key. */
  listChildren(
    child: Overlaid,
    lookup: string,
    parent: Key,
    stored: readonly Children[],
  ): readonly Children[] {
    const layer = this.layers.get(child);
    if (!layer) return stored;
    const children = stored.filter(({ row }) => !layer.rows.has(String(row[child.compiled.key])));
    for (const key of layer.pointing.get(`${lookup} ${parent}`) ?? []) {
      const row = layer.rows.get(key);
      if (row && String(row[lookup]) === String(parent)) children.push({ row, count: 1 });
    }
    return children;
  }
}
