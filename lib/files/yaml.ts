import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit, type Document } from 'yaml';
import { messageOf } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import type { Path } from './json-stream.js';
import { exactNumber } from './json.js';
import { FileError, type Position } from './source.js';

const MOST_ALIASES = 10_000;
const DEEPEST = 100;
const CEL_TAG = { tag: '!cel', resolve: (source: string): Row => ({ dialect: 'cel', source }) };

/** A parsed YAML file. Making one throws a `FileError` if the text is not valid. */
export class YamlFile {
  private readonly lineCounter = new LineCounter();
  private readonly document: Document.Parsed;

  constructor(
    private readonly file: string,
    text: string,
  ) {
    const { lineCounter } = this;
    this.document = parseDocument(text, {
      lineCounter,
      merge: true,
      prettyErrors: false,
      customTags: [CEL_TAG],
    });
    this.assertValid();
    this.keepNumbersExact();
  }

  toValue(): unknown {
    try {
      return this.document.toJS({ maxAliasCount: MOST_ALIASES });
    } catch (error) {
      const reason = `its aliases cannot be expanded (at most ${MOST_ALIASES} uses): ${messageOf(error)}.`;
      throw new FileError(this.file, reason);
    }
  }

  /** Where a path is, or else the nearest thing around it. */
  locate(path: Path): Position {
    let node: unknown = this.document.contents;
    let offset = this.document.contents?.range[0] ?? 0;
    for (const key of path) {
      const pair = isMap(node)
        ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === String(key))
        : undefined;
      node = isSeq(node) ? node.items[key as number] : pair?.value;
      const start = pair?.key ?? node;
      if (isNode(start)) offset = start.range![0];
    }
    return this.positionAt(offset);
  }

  private assertValid(): void {
    const [fault] = [...this.document.errors, ...this.document.warnings];
    if (!fault) return;
    if (fault.code === 'RESOURCE_EXHAUSTION') throw this.tooDeep(fault.pos[0]);
    const reason = `it is not valid YAML: ${fault.message.replace(/; please use.*/, '')}.`;
    throw new FileError(this.file, reason, this.positionAt(fault.pos[0]));
  }

  private keepNumbersExact(): void {
    visit(this.document, {
      Scalar: (_, node, ancestors) => {
        // Each level of a map is two ancestors: the map and the pair.
        if (ancestors.length > 2 * DEEPEST) throw this.tooDeep(node.range![0]);
        if (typeof node.value !== 'number' || !/^[-+]?[\d.]+$/.test(node.source!)) return;
        // 0071 may be a code. As text, it is still a number to a number field.
        node.value = /^0\d|^\+/.test(node.source!) ? node.source : exactNumber(node.source!);
      },
    });
  }

  private tooDeep(offset: number): FileError {
    return new FileError(this.file, `it is nested more than ${DEEPEST} deep.`, this.positionAt(offset));
  }

  private positionAt(offset: number): Position {
    const { line, col } = this.lineCounter.linePos(offset);
    return { line, column: col };
  }
}
