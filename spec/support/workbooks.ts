import { strToU8, zipSync } from 'fflate';

const RELATIONS = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
const escape = (text) => text.replaceAll('&', '&amp;').replaceAll('"', '&quot;').replaceAll('<', '&lt;');

/** A cell's XML. Text that starts with `<c` is that already, and null is a cell left empty. */
function cellXml(cell) {
  if (cell === null) return '<c/>';
  if (typeof cell === 'number') return `<c><v>${cell}</v></c>`;
  return cell.startsWith('<c') ? cell : `<c t="inlineStr"><is><t>${escape(cell)}</t></is></c>`;
}

export const rowXml = (cells) => `<row>${cells.map(cellXml).join('')}</row>`;

/** A workbook of one sheet. Its rows are lists of cells, or XML. Its style 1 has `format`: a code, or a built-in id. */
export function workbook(rows, { merged = [], format = 0, strings = '', settings = '', styles = '' } = {}) {
  const isBuiltIn = typeof format === 'number';
  const declared = isBuiltIn ? '' : `<numFmt numFmtId="164" formatCode="${escape(format)}"/>`;
  const links = { worksheet: 'worksheets/sheet1', styles: 'styles', sharedStrings: 'sharedStrings' };
  const parts = {
    'xl/workbook.xml': `<workbook xmlns:r="${RELATIONS}">${settings}<sheets><sheet name="A" r:id="worksheet"/></sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${Object.entries(links)
      .map(([type, path]) => `<Relationship Id="${type}" Type="${RELATIONS}/${type}" Target="${path}.xml"/>`)
      .join('')}</Relationships>`,
    'xl/styles.xml': `<styleSheet><numFmts>${declared}</numFmts><cellXfs><xf/><xf numFmtId="${isBuiltIn ? format : 164}"/>${styles}</cellXfs></styleSheet>`,
    'xl/sharedStrings.xml': `<sst>${strings}</sst>`,
    'xl/worksheets/sheet1.xml': `<worksheet><sheetData>${rows
      .map((row) => (typeof row === 'string' ? row : rowXml(row)))
      .join(
        '',
      )}</sheetData><mergeCells>${merged.map((ref) => `<mergeCell ref="${ref}"/>`).join('')}</mergeCells></worksheet>`,
  };
  return zipSync(Object.fromEntries(Object.entries(parts).map(([path, xml]) => [path, strToU8(xml)])), {
    level: 0,
  });
}
