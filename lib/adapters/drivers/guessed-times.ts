// Where a column's type does not say how its times are stored, the engine tells that from its rows, and guesses while there
// are none. Each data layer has a form of its own, such as seconds, which its first write to the column shows.
import type { Steps } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { Captured } from '../../records/captured.js';
import { listColumns } from '../../system/capture.js';
import type { Table } from '../../tables/table.js';
import type { Gathered } from './reports.js';

/** Reads a statement's changes. If they give a table its first times, the table is read again before they are decoded. */
export function* readLearningTimes(core: EngineCore, unit: UnitOfWork, reports: Gathered): Steps<Captured[]> {
  const captured = yield* reports.read(core, unit);
  const corrects = (each: Captured): boolean => {
    const table = core.catalog.knownTable(each.registered.compiled.object);
    return table !== undefined && fillsGuessedColumn(each, table);
  };
  if (!captured.some(corrects)) return captured;
  core.database.forget();
  // Until the commit, another connection that reads the table would guess again.
  unit.afterCommit(() => core.database.forget());
  return yield* reports.read(core, unit);
}

/** The rows of a statement that is refused say nothing of their table. */
export function unlearnTimes(
  { catalog, database }: EngineCore,
  unit: UnitOfWork,
  refused: readonly Captured[],
): void {
  const mayHaveTaught = ({ registered }: Captured): boolean => {
    const table = catalog.knownTable(registered.compiled.object);
    return (
      table !== undefined &&
      catalog.isFresh(table, unit) &&
      listColumns(table).some(({ codec }) => codec.sampleSize)
    );
  };
  if (refused.some(mayHaveTaught)) database.forget();
}

function fillsGuessedColumn(captured: Captured, table: Table): boolean {
  const names = table.cached('guessed times', () =>
    listColumns(table).flatMap(({ name, codec }) => (codec.sampleSize === 0 ? name : [])),
  );
  if (names.length === 0) return false;
  for (const page of captured.readPages()) {
    if (page.some(({ previous, record }) => names.some((name) => (record ?? previous!)[name] !== null)))
      return true;
  }
  return false;
}
