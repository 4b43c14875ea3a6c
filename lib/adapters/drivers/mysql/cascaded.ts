// A foreign key's action fires no trigger on MySQL, so the rows that it reaches are read before the statement and after.
import type { Link } from '../../../db/dialects/capture/mysql-protocol.js';
import type { Steps } from '../../../db/steps.js';
import type { UnitOfWork } from '../../../db/unit-of-work.js';
import { readAgain, type Cascade, type Watched } from '../../../pipeline/cascades.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import type { RegisteredObject } from '../../../pipeline/registered-object.js';
import { toNetChanges, type Captured, type RowChange } from '../../../records/captured.js';
import { sameValue, type Row } from '../../../schema/row.js';
import { inPages } from '../../../tables/chunks.js';
import { setOffBy, type ParentChange } from '../../../tables/foreign-key-actions.js';
import type { CaptureGuard } from '../capture-guard.js';
import type { Gathered } from '../reports.js';
import type { Changes } from './changes.js';

/** Locks and reads the rows that a statement would reach. It has been sent once, and taken back. */
export function* watchCascades(guard: CaptureGuard, unit: UnitOfWork, { parents }: Changes): Steps<Watched> {
  const { core } = guard;
  const watched: Watched = new Map();
  for (const event of ['update', 'delete'] as const) {
    for (const [text, rows] of parents[event]) {
      const link = JSON.parse(text) as Link;
      const columns = link.columns.map(({ name }) => name);
      const cause = event === 'delete' ? event : columns;
      const tuples = [...rows].map((values) =>
        (JSON.parse(values) as (string | null)[]).map((value, i) =>
          value !== null && link.columns[i]!.isBinary ? Buffer.from(value, 'hex') : value,
        ),
      );
      const cascades = yield* findCascades(core, unit, link, cause);
      // The foreign key has been dropped, which does no harm, or one of its tables has been renamed.
      if (cascades.length === 0) guard.distrustTriggers();
      const starts = new Map(cascades.map((cascade) => [cascade, { columns, tuples }]));
      for (const [registered, reached] of yield* core.cascades.watch(unit, cause, starts)) {
        const all = [...(watched.get(registered) ?? []), ...reached];
        watched.set(registered, [...new Map(all.map((row) => [row[registered.compiled.key], row])).values()]);
      }
    }
  }
  return watched;
}

function* findCascades(
  core: EngineCore,
  unit: UnitOfWork,
  link: Link,
  cause: ParentChange,
): Steps<Cascade[]> {
  const columns = link.columns.map(({ name }) => name.toLowerCase()).join();
  function* find(): Steps<Cascade[]> {
    return setOffBy(yield* core.cascades.from(unit, link.parent), cause).filter(
      ({ foreignKey }) =>
        foreignKey.table.name === link.child && foreignKey.referencedColumns.join().toLowerCase() === columns,
    );
  }
  const known = yield* find();
  if (known.length > 0) return known;
  // The foreign key may be newer than what the engine has read.
  core.database.forget();
  return yield* find();
}

/** What the triggers have reported, and what has become of the watched rows. A row that is both counts once. */
export function withCascaded(changes: Changes, watched: Watched): Gathered {
  return {
    count: changes.count + watched.size,
    *read(core, unit) {
      const reported = (yield* changes.read(core, unit)).flatMap((each) => leaveOut(each, watched));
      const captured = [...reported];
      // The statement may itself have put a row within an action's reach, after the watched ones were read.
      for (const [registered, rows] of [...watched, ...listWritten(reported)]) {
        const { deleted, kept } = yield* readAgain(
          yield* core.catalog.table(unit, registered.compiled.object),
          rows,
        );
        const gone = deleted.map((previous) => ({ previous, record: null }));
        const changed = kept.filter(({ previous, record }) => !sameValue(previous, record));
        captured.push(
          ...toCaptured({ registered, event: 'delete' }, gone),
          ...toCaptured({ registered, event: 'update' }, changed),
        );
      }
      return captured;
    },
  };
}

/** The rows that the triggers have seen written, each as it was last reported. */
function listWritten(reported: readonly Captured[]): [RegisteredObject, Row[]][] {
  return [...Map.groupBy(reported, ({ registered }) => registered)].map(([registered, alike]) => {
    const changes = toNetChanges(alike).flatMap((each) => [...each.readPages()].flat());
    return [registered, changes.flatMap(({ record }) => (record ? [record] : []))];
  });
}

function leaveOut(captured: Captured, watched: Watched): Captured[] {
  const rows = watched.get(captured.registered);
  if (!rows) return [captured];
  const { key } = captured.registered.compiled;
  const keys = new Set(rows.map((row) => row[key]));
  const all = [...captured.readPages()].flat();
  return toCaptured(
    captured,
    all.filter(({ previous, record }) => !keys.has((previous ?? record!)[key])),
  );
}

function toCaptured(
  { registered, event }: Pick<Captured, 'registered' | 'event'>,
  rows: readonly RowChange[],
): Captured[] {
  if (rows.length === 0) return [];
  return [{ registered, event, isSingle: rows.length === 1, readPages: () => inPages(rows) }];
}
