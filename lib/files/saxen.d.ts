// The package has no types. These are of the part that xlsx-xml.ts uses.
declare module 'saxen' {
  type Decode = (text: string) => string;

  export class Parser {
    on(
      event: 'openTag',
      handle: (name: string, attributes: () => Record<string, string>, decode: Decode) => void,
    ): this;
    on(event: 'closeTag' | 'cdata', handle: (nameOrText: string) => void): this;
    on(event: 'text', handle: (text: string, decode: Decode) => void): this;
    on(event: 'warn', handle: (error: Error) => void): this;
    write(xml: string): this;
    end(): unknown;
  }
}
