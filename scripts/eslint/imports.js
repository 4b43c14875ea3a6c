// What a source file imports, for the lint rules about imports. An import of a type counts like any other.
import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import ts from 'typescript';

/** The source that a relative import names. Imports are written with the extension of the built file. */
function findSource(importer, specifier) {
  const path = resolve(dirname(importer), specifier);
  const candidates = ['.ts', '.tsx'].map((extension) => path.replace(/\.js$/, extension));
  return candidates.find((candidate) => existsSync(candidate)) ?? path;
}

/** The project's files that some text imports, each with the offset of its import. */
export function findImports(file, text) {
  return ts
    .preProcessFile(text)
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName, pos }) => ({ target: findSource(file, fileName), offset: pos }));
}

/** Makes a rule out of a function that gives the message for an import that is wrong. */
export function importRule(findFault) {
  return {
    meta: { type: 'problem', schema: false },
    create: (context) => ({
      Program() {
        const { filename, sourceCode } = context;
        for (const { target, offset } of findImports(filename, sourceCode.text)) {
          const message = findFault(context, target);
          if (message) context.report({ loc: sourceCode.getLocFromIndex(offset), message });
        }
      },
    }),
  };
}
