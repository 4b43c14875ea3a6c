// A record's tag, and the conditions that name it.
import { createHash } from 'node:crypto';
import type { CompiledObject } from '../rules/compile.js';
import { invalidInput } from '../schema/options.js';
import { canonicalJson, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import { heldPart } from './seen.js';

const TAG_LENGTH = 32;

/** One tag of a list. Its quotes may be left out, as a person or a model is apt to do. */
const LISTED_TAG = /(?:W\/)?"([^"\s]*)"|([\da-f]+)/g;
/** What Apache and Caddy add to the tag of an answer that they compress. Others make the tag weak. */
const ENCODING_SUFFIX = /-(gzip|br|zstd|deflate)$/;

/**
 * A record's strong ETag, with its quotes. It covers just what a write holds still, so a tag that has been
 * found to match still does when the write is made.
 */
export function computeEtag(compiled: CompiledObject, record: Row): string {
  const text = canonicalJson([compiled.object.name, heldPart(compiled, record)]);
  return `"${createHash('sha256').update(text).digest('hex').slice(0, TAG_LENGTH)}"`;
}

/** The tags that an `If-Match` lists, as we gave them out. Undefined for `*`, which any record matches. */
export function parseIfMatch(text: string): string[] | undefined {
  if (text.trim() === '*') return undefined;
  const tags = [...text.matchAll(LISTED_TAG)].map(([, quoted, bare]) => quoted ?? bare!);
  if (tags.length === 0 || /[^\s,]/.test(text.replace(LISTED_TAG, ''))) {
    throw invalidInput(`${show(text)} is not an ETag. Give the one that came with the record.`);
  }
  return tags.map((tag) => `"${tag.replace(ENCODING_SUFFIX, '')}"`);
}
