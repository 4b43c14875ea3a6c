import { RE2JS } from 're2js';

const MOST_CACHED = 200;
const patterns = new Map<string, (text: string) => boolean>();

/** A test for whether a pattern occurs in a text. RE2 takes linear time, whatever the pattern. */
export function compilePattern(source: string): (text: string) => boolean {
  let test = patterns.get(source);
  if (!test) {
    const pattern = RE2JS.compile(RE2JS.translateRegExp(source));
    test = (text) => pattern.test(text);
    if (patterns.size >= MOST_CACHED) patterns.clear();
    patterns.set(source, test);
  }
  return test;
}

const EMAIL = /^[^\s@]+@[^\s@.]+(?:\.[^\s@.]+)+$/;
const URL_START = /^[a-z][a-z\d+.-]*:\/\/\S+$/i;
const SCRIPT_URL = /^(?:javascript|vbscript|data):/i;
const PHONE = /^\+?[\d ()./-]{3,30}(?:(?:x|ext\.?) ?\d{1,8})?$/i;

/** The named formats, shared by field types and `format` rules. */
export const FORMATS = {
  email: {
    noun: 'an email address',
    test: (text: string): boolean => text.length <= 320 && EMAIL.test(text),
  },
  url: {
    noun: 'a URL such as https://example.com',
    test: (text: string): boolean => URL_START.test(text) && !SCRIPT_URL.test(text) && URL.canParse(text),
  },
  phone: {
    noun: 'a phone number',
    test: (text: string): boolean => PHONE.test(text) && text.replace(/\D/g, '').length >= 3,
  },
  json: { noun: 'JSON', test: (text: string): boolean => parseJson(text) !== undefined },
};

/** The value that JSON text holds, or undefined if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
