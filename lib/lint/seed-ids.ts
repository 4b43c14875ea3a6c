import type { CompiledObject } from '../rules/compile.js';
import { showReference } from '../rules/natural-keys.js';
import type { PlannedRecord } from '../rules/seed-dataset.js';
import type { SeedPlan } from '../rules/seed-plan.js';
import { Refusal, type Key } from '../schema/row.js';

const LARGEST_INTEGER = 2 ** 31 - 1;

/** Whether a record that gives no key gets one, from Writegate or from the database. */
export function isKeyGenerated({ object, fields, key }: CompiledObject): boolean {
  const { definition, required } = fields.get(key)!;
  return object.idType === 'increments' || (definition.type !== 'number' && !required);
}

/**
 * The ids that rules would see in a load into an empty database. A record keeps the one that it gives. The
 * others are numbered in the order of the load, as the database's integers and our own ids both are.
 */
export class ExpectedIds {
  private readonly ids = new Map<PlannedRecord, Key>();
  private readonly outsiders = new Map<string, Key>();

  constructor(private readonly plan: SeedPlan) {
    const lastNumbers = new Map<CompiledObject, number>();
    for (const { compiled, mode, records } of plan.datasets) {
      if (mode === 'update') continue;
      let last = lastNumbers.get(compiled) ?? 0;
      for (const record of records) {
        const given = readGivenKey(record);
        last = Math.max(last, given === undefined ? last + 1 : Number(given) || 0);
        this.ids.set(record, given ?? toKey(compiled, last));
      }
      lastNumbers.set(compiled, last);
    }
  }

  ofRecord(record: PlannedRecord): Key {
    return this.ids.get(record)!;
  }

  /** The id that a lookup will hold. A record that no dataset creates gets one that is like no other. */
  ofReference(target: CompiledObject, reference: unknown): Key {
    const seeded = this.plan.findCreated(target, reference);
    if (seeded) return this.ofRecord(seeded);
    const name = `${target.object.name} ${showReference(reference)}`;
    const id = this.outsiders.get(name) ?? toKey(target, LARGEST_INTEGER - this.outsiders.size);
    this.outsiders.set(name, id);
    return id;
  }
}

function readGivenKey({ dataset: { compiled }, values }: PlannedRecord): Key | undefined {
  const key = compiled.fields.get(compiled.key)!.check(values[compiled.key] ?? null);
  return key === null || key instanceof Refusal ? undefined : (key as Key);
}

function toKey({ object, fields, key }: CompiledObject, number: number): Key {
  if (object.idType === 'increments' || fields.get(key)!.definition.type === 'number') return number;
  return `00000000-0000-7000-8000-${String(number).padStart(12, '0')}`;
}
