import type { Migration } from './migration.js';

/** Lets a request be found without reading its record's whole history. Older releases keep the index up unawares. */
export const indexRequests: Migration = async ({ dialect, rows }) => {
  const { name, create } = dialect.requestIndex;
  return (await dialect.hasIndex(rows, 'writegate_history', name)) ? [] : [create];
};
