// The routes that import rows, and those for the jobs.
import { FORMATS_BY_MEDIA_TYPE, ROW_FORMATS } from '../files/options.js';
import {
  ANY_OBJECT,
  closedObjectOf,
  FLAG,
  listOf,
  mapOf,
  nullable,
  objectOf,
  oneOfWords,
  TEXT,
} from './json-schema.js';
import { PAGE_SIZE, REASON, type Route } from './route.js';
import { shared } from './shared-schemas.js';

/** These go in the body or, where the body is a file, in the query. */
const OPTIONS = {
  writeMode: oneOfWords(['insert', 'update', 'upsert']),
  matchFields: listOf(TEXT),
  lookupBy: oneOfWords(['id', 'natural-key']),
  dryRun: FLAG,
  atomic: FLAG,
  treatAsHistorical: FLAG,
  runAutomations: FLAG,
  format: oneOfWords(ROW_FORMATS),
  encoding: TEXT,
  sheet: TEXT,
  dateOrder: oneOfWords(['dmy', 'mdy', 'ymd']),
  decimal: oneOfWords(['.', ',']),
  timezone: TEXT,
  nullText: TEXT,
  allRows: FLAG,
};

const SOURCES = {
  rows: listOf(ANY_OBJECT),
  csv: TEXT,
  xlsxBase64: { type: 'string', contentEncoding: 'base64' },
};

export const IMPORT_REQUEST = closedObjectOf({}, { ...SOURCES, mapping: mapOf(nullable(TEXT)), ...OPTIONS });

export function listImportRoutes(object: string): Route[] {
  const request = {
    method: 'post',
    query: { ...REASON, ...OPTIONS },
    body: shared('ImportRequest'),
    files: Object.keys(FORMATS_BY_MEDIA_TYPE),
  } as const;
  const path = `/data/${object}/import`;
  return [
    {
      ...request,
      path,
      id: 'import',
      summary: 'Import rows, and wait for the report',
      answer: shared('ImportReport'),
    },
    {
      ...request,
      path: `${path}/jobs`,
      id: 'startImport',
      summary: 'Start an import',
      answer: shared('ImportJob'),
      statuses: [202],
    },
  ];
}

const JOB = '/data/import/jobs/{id}';

export const JOB_ROUTES: readonly Route[] = [
  {
    method: 'get',
    path: '/data/import/jobs',
    id: 'list',
    summary: 'List import jobs',
    query: { object: TEXT, limit: PAGE_SIZE },
    answer: objectOf({ jobs: listOf(shared('ImportJob')) }),
  },
  { method: 'get', path: JOB, id: 'get', summary: 'Read a job', answer: shared('ImportJob') },
  {
    method: 'get',
    path: `${JOB}/results`,
    id: 'results',
    summary: 'Read a job with its rows',
    answer: shared('ImportReport'),
  },
  {
    method: 'post',
    path: `${JOB}/cancel`,
    id: 'cancel',
    summary: 'Cancel a job',
    answer: shared('ImportJob'),
  },
  {
    method: 'post',
    path: `${JOB}/undo`,
    id: 'undo',
    summary: 'Undo a job',
    query: REASON,
    answer: shared('UndoReport'),
  },
];
