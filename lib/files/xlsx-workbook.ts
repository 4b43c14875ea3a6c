import { posix } from 'node:path';
import { unzipSync } from 'fflate';
import { builtInFormat } from './xlsx-formats.js';
import { readSharedStrings, type SharedStrings } from './xlsx-strings.js';
import { parseXml, WorkbookTooLarge, type Attributes } from './xlsx-xml.js';

/** A workbook's sheets, not yet parsed, and what their cells refer to. */
export interface Workbook {
  readonly sheets: readonly { readonly name: string; readonly xml: Uint8Array }[];
  readonly sharedString: SharedStrings;
  /** The number format of each cell style. */
  readonly formatCodes: readonly string[];
  readonly countsFrom1904: boolean;
  /** Set by a program that writes formulas, and leaves it to a spreadsheet to work them out. */
  readonly awaitsCalculation: boolean;
}

type Parts = ReadonlyMap<string, Uint8Array>;

const MOST_UNPACKED = 100e6;
/** Excel itself opens no workbook with over 65,490 cell styles. */
const MOST_DECLARED = 200_000;
const NO_XML = new Uint8Array();

const isTrue = (flag: string | undefined): boolean => flag === '1' || flag === 'true';

/** The XML files by their paths, in which case does not count. As bytes, they take no room in the heap. */
function unpack(packed: Uint8Array): Parts {
  let unpacked = 0;
  const files = unzipSync(packed, {
    filter({ name, size, originalSize, compression }) {
      if (!/\.(xml|rels)$/i.test(name)) return false;
      unpacked += compression === 0 ? size : originalSize;
      if (unpacked > MOST_UNPACKED) throw new WorkbookTooLarge('it unpacks to over 100 MB.');
      return true;
    },
  });
  return new Map(Object.entries(files).map(([path, xml]) => [path.replaceAll('\\', '/').toLowerCase(), xml]));
}

/** The attributes of the elements at some paths, each of which is a parent's name and a child's. */
async function findElements<Path extends string>(
  xml: Uint8Array | undefined,
  paths: readonly Path[],
): Promise<Record<Path, Attributes[]>> {
  const found = new Map<string, Attributes[]>(paths.map((path) => [path, []]));
  const parents: string[] = [];
  await parseXml(xml ?? NO_XML, {
    open(name, attributes) {
      const count = found.get(`${parents.at(-1)}/${name}`)?.push(attributes()) ?? 0;
      if (count > MOST_DECLARED) throw new WorkbookTooLarge('it has over 200,000 styles or sheets.');
      parents.push(name);
    },
    close: () => parents.pop(),
  });
  return Object.fromEntries(found) as Record<Path, Attributes[]>;
}

/** The parts that one part links to. The empty path is the workbook's file as a whole. */
async function readLinks(parts: Parts, from: string): Promise<{ id?: string; type: string; path: string }[]> {
  const { dir, base } = posix.parse(from);
  const xml = parts.get(posix.join(dir, '_rels', `${base}.rels`));
  const found = await findElements(xml, ['Relationships/Relationship']);
  return found['Relationships/Relationship'].map(({ Id, Type = '', Target = '' }) => ({
    id: Id,
    type: posix.basename(Type),
    path: posix.resolve('/', dir, Target).slice(1).toLowerCase(),
  }));
}

async function readFormatCodes(xml: Uint8Array | undefined): Promise<string[]> {
  const found = await findElements(xml, ['numFmts/numFmt', 'cellXfs/xf']);
  const declared = new Map(found['numFmts/numFmt'].map(({ numFmtId, formatCode }) => [numFmtId, formatCode]));
  return found['cellXfs/xf'].map(
    ({ numFmtId = '0' }) => declared.get(numFmtId) ?? builtInFormat(Number(numFmtId)),
  );
}

export async function openWorkbook(packed: Uint8Array): Promise<Workbook> {
  const parts = unpack(packed);
  const mainLink = (await readLinks(parts, '')).find(({ type }) => type === 'officeDocument');
  const mainPath = mainLink?.path ?? 'xl/workbook.xml';
  const main = await findElements(parts.get(mainPath), [
    'sheets/sheet',
    'workbook/workbookPr',
    'workbook/calcPr',
  ]);
  const links = await readLinks(parts, mainPath);
  const findPart = (wanted: string): Uint8Array | undefined =>
    parts.get(links.find(({ type }) => type === wanted)?.path ?? `xl/${wanted.toLowerCase()}.xml`);

  const linksById = new Map(links.map((link) => [link.id, link]));
  const sheets = main['sheets/sheet'].flatMap(({ name = '', id }) => {
    const link = linksById.get(id);
    // A chart may be a sheet of its own.
    if (link?.type !== 'worksheet') return [];
    const xml = parts.get(link.path);
    if (!xml) throw new Error(`the sheet ${name} is missing`);
    return [{ name, xml }];
  });
  if (sheets.length === 0) throw new Error('it has no worksheet');
  return {
    sheets,
    sharedString: await readSharedStrings(findPart('sharedStrings') ?? NO_XML),
    formatCodes: await readFormatCodes(findPart('styles')),
    countsFrom1904: isTrue(main['workbook/workbookPr'][0]?.date1904),
    awaitsCalculation: isTrue(main['workbook/calcPr'][0]?.fullCalcOnLoad),
  };
}
