// Works out which of a form's values are its user's changes, and which of those would overwrite someone else's.
// A poll can replace the record under a form, so the form may hold values of any version that has been shown.
import { sameValue, type Row } from '../schema/row.js';

/** Forgetting a version can only turn a save into a conflict. */
const MOST_VERSIONS = 50;

export interface Plan {
  readonly changes: Row;
  /** The fields that someone else has changed, and that this write would change again. */
  readonly conflicts: string[];
}

/** An input hands back a number or a flag as text, and no value as empty text. */
function isUnedited(given: unknown, stored: unknown): boolean {
  if (sameValue(given, stored)) return true;
  if (stored === null) return given === '';
  return typeof stored !== 'object' && given === String(stored);
}

/** The fields whose change would overwrite a value that has replaced the one in `base`. */
export function findOverwritten(changes: Row, base: Row, current: Row): string[] {
  return Object.keys(changes).filter(
    (name) => !sameValue(base[name], current[name]) && !isUnedited(changes[name], current[name]),
  );
}

/** Tests whether a version has the form's value of a field. */
const holds = (values: Row, name: string) => (version: Row) => isUnedited(values[name], version[name]);

const without = (values: Row, isLeftOut: (name: string) => boolean): Row =>
  Object.fromEntries(Object.entries(values).filter(([name]) => !isLeftOut(name)));

/** What one hook has seen of one record. */
export class SeenRecord {
  /** Oldest first. They are copies, since a form may edit a list in place. */
  private readonly versions: Row[] = [];
  /** The fields that someone else has changed, perhaps after the user began to edit them. */
  private readonly contested = new Set<string>();
  private reported: readonly string[] = [];
  /** The tag of the latest version. Undefined until there is one. */
  etag: string | undefined;

  get latest(): Row {
    return this.versions.at(-1) ?? {};
  }

  /** Whatever differs in a record that has been read is someone else's change. */
  noteRead(record: Row, etag: string): void {
    if (etag === this.etag) return;
    if (this.etag !== undefined) {
      for (const name in record) if (!sameValue(record[name], this.latest[name])) this.contested.add(name);
    }
    this.add(record, etag);
  }

  /** The form holds what it has saved, so the earlier values of those fields are no longer a stale copy's. */
  noteWritten(record: Row, etag: string, savedFields: readonly string[]): void {
    for (const name of savedFields) {
      this.contested.delete(name);
      for (const version of this.versions) version[name] = structuredClone(record[name]);
    }
    this.add(record, etag);
  }

  noteReported(conflicts: readonly string[]): void {
    this.reported = conflicts;
  }

  /** The user has been told of a conflict and has looked again, so their next value for those fields is meant. */
  acceptReported(): void {
    for (const name of this.reported) {
      this.contested.delete(name);
      for (const version of this.versions) version[name] = this.latest[name];
    }
    this.reported = [];
  }

  /** `base` holds the values that the user started from, where the caller knows them. */
  plan(values: Row, base?: Row): Plan {
    const { latest } = this;
    if (base) {
      const start = { ...latest, ...base };
      const changes = without(values, (name) => name in start && isUnedited(values[name], start[name]));
      return { changes, conflicts: findOverwritten(changes, start, latest) };
    }
    const differing = without(values, (name) => name in latest && isUnedited(values[name], latest[name]));
    const origins = this.findOrigins(values);
    const changes = without(differing, (name) => origins.length > 0 && origins.every(holds(values, name)));
    // A patch has only edits, while a copy has values that nobody has touched.
    const isCopy = Object.keys(values).some((name) => this.versions.every(holds(values, name)));
    // Such a value may be an old copy's, or may have been set back on purpose. Either guess could lose an edit.
    const mayBeStale = (name: string): boolean =>
      isCopy && (origins.length > 0 ? origins : this.versions).some(holds(values, name));
    const conflicts = Object.keys(changes).filter((name) => this.contested.has(name) || mayBeStale(name));
    return { changes, conflicts };
  }

  /** The versions that the values may be a copy of. Only their `updated_at` can tell, since no user edits that. */
  private findOrigins(values: Row): Row[] {
    const { versions } = this;
    if (values.updated_at == null) return [];
    // A form that has taken some values from a later version is a copy of none.
    const firstSeen = Object.keys(values).map((name) => versions.findIndex(holds(values, name)));
    return versions.slice(Math.max(...firstSeen, 0)).filter(holds(values, 'updated_at'));
  }

  private add(record: Row, etag: string): void {
    this.etag = etag;
    // The first stays, since a form is most often filled in from that.
    if (this.versions.push(structuredClone(record)) > MOST_VERSIONS) this.versions.splice(1, 1);
  }
}
