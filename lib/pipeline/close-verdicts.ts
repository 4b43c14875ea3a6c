import type { HeldRecords } from './held-records.js';
import { judgeResult } from './judge-result.js';
import type { ObjectCall } from './object-call.js';
import type { OpenVerdicts } from './open-verdicts.js';
import { Refusals } from './refusals.js';
import type { RegisteredObject } from './registered-object.js';
import type { Stage } from './stage.js';
import type { Warnings } from './warnings.js';

/** Judges the result of some writes. It throws for the first object that has a refused row, or else keeps the warnings. */
export function* closeVerdicts(
  call: ObjectCall & { readonly warnings: Warnings },
  open: OpenVerdicts,
  held: HeldRecords | undefined,
): Stage<void> {
  const findings = yield* judgeResult(call, open, { held });
  const isBatch = open.isBatch || findings.some(({ draft }) => draft.index !== undefined);
  const byObject = new Map<RegisteredObject, Refusals>();
  for (const { registered, draft } of findings) {
    if (!byObject.has(registered)) byObject.set(registered, new Refusals(registered, isBatch));
    byObject.get(registered)!.add([draft]);
  }
  for (const refusals of byObject.values()) refusals.throwIfAny();

  for (const { registered, draft } of findings) {
    for (const warning of draft.warnings) {
      call.warnings.add(registered.name, byObject.get(registered)!.place(draft, warning));
    }
  }
}
