export type HarmCode =
  | 'state_removed'
  | 'no_way_out'
  | 'rows_refused'
  | 'duplicate_values'
  | 'rows_hidden'
  | 'state_not_storable'
  | 'type_changed'
  | 'data_left_behind'
  | 'leftover_constraint'
  | 'index_name_taken'
  | 'orphaned_runs'
  | 'orphaned_transitions';

/** Something in the database that today's definitions would break or leave behind. */
export interface Harm {
  code: HarmCode;
  object?: string;
  field?: string;
  state?: string;
  /** How many rows, runs or transitions it bears on. */
  count?: number;
  /** What is wrong, and what to do about it. */
  message: string;
}

export interface Findings {
  harm: Harm[];
  /** What would be harm, were it not that its rule only warns, and what the plan could not see. */
  warnings: Harm[];
}
