// SQLite has no type for times, so the engine tells their form from a column's rows, and guesses while there are none.
// Each data layer has a form of its own, which its first write to the column shows.
import { listColumns } from '../../../system/capture.js';
import type { Table } from '../../../tables/table.js';
import type { Changes } from './changed-rows.js';

/** Whether these rows have a time in a column whose form was guessed when the table was read. */
export function fillsGuessedColumn({ isFilled }: Changes, table: Table | undefined): boolean {
  const places = table?.cached('guessed times', () =>
    listColumns(table).flatMap(({ codec }, place) => (codec.form && !codec.settled ? place : [])),
  );
  return places?.some((place) => isFilled[place]) === true;
}
