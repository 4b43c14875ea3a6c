import { Parser } from 'saxen';

export type Attributes = Readonly<Record<string, string | undefined>>;

/** Names come without their prefixes, which each writer chooses for itself. */
export interface XmlHandler {
  open(name: string, attributes: () => Attributes): void;
  close?(name: string): void;
  text?(text: string): void;
}

/** A workbook is over one of its limits. The message says which. */
export class WorkbookTooLarge extends Error {}

export const LONGEST_SHEET_ROW = 10e6;
const CHUNK = 1 << 16;
const DEEPEST = 100;

const withoutPrefix = (name: string): string => name.slice(name.indexOf(':') + 1);

/** The parser's decoder cuts a reference such as `&#128512;` to 16 bits, so those are decoded before it. */
function decodeEntities(text: string, decode: (text: string) => string): string {
  if (!text.includes('&')) return text;
  const decodeWide = (reference: string, digits: string): string => {
    const code = Number(`0${digits}`);
    return code > 0xffff ? String.fromCodePoint(code) : reference;
  };
  return decode(text.replace(/&#(\d+|x[\da-f]+);/gi, decodeWide));
}

/** Parses XML, and pauses after each piece so that the caller can pass on what its handler has gathered. */
export function* parseInPieces(xml: Uint8Array, handler: XmlHandler): Generator<void> {
  // A part that is left out of a workbook is given as empty, and the parser would refuse that.
  if (xml.length === 0) return;
  const parser = new Parser();
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let depth = 0;
  let sinceTag = 0;
  // The parser skips an attribute that it cannot read, and a cell would then lose its address or its type.
  parser.on('warn', (error) => {
    if (depth > 0) throw error;
  });
  parser.on('openTag', (name, readAttributes, decode) => {
    sinceTag = 0;
    if (++depth > DEEPEST) throw new Error(`its XML is nested more than ${DEEPEST} deep`);
    handler.open(withoutPrefix(name), () => {
      const given = readAttributes();
      const attributes: Record<string, string> = {};
      for (const key in given) attributes[withoutPrefix(key)] = decodeEntities(given[key]!, decode);
      return attributes;
    });
  });
  parser.on('closeTag', (name) => {
    depth--;
    handler.close?.(withoutPrefix(name));
  });
  parser.on('text', (text, decode) => handler.text?.(decodeEntities(text, decode)));
  parser.on('cdata', (text) => handler.text?.(text));
  for (let start = 0; start < xml.length; start += CHUNK) {
    const piece = decoder.decode(xml.subarray(start, start + CHUNK), { stream: true });
    parser.write(piece);
    // The parser holds all that it has read since the last tag, and searches it again with each piece.
    if (sinceTag > LONGEST_SHEET_ROW) throw new WorkbookTooLarge('a row is over 10 MB.');
    sinceTag += piece.length;
    yield;
  }
  parser.end();
  if (depth > 0) throw new Error('its XML is cut short');
}

/** Parses all of some XML. Other work, such as a server's, goes on between its pieces. */
export async function parseXml(xml: Uint8Array, handler: XmlHandler): Promise<void> {
  const pieces = parseInPieces(xml, handler);
  while (!pieces.next().done) await new Promise(setImmediate);
}
